"""What controllers do for a workload: scale it, update it, and make its claims."""
