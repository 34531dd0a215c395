"""What the controller finds out about the cluster before it decides, and keeps checking."""
