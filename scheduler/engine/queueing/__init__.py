"""The pending pods, and the events that wake them."""
