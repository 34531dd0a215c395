"""A simulated cluster: the real engine, and stand-ins for the controllers that work around it."""
