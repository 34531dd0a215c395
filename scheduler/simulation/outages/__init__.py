"""What Kubernetes does when nodes go down or are drained."""
