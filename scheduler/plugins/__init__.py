"""The built-in plugins, one to a module under its upstream name, and what they share."""
