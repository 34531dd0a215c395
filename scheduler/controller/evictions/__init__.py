"""Every eviction: preemption's victims, and our own pods after a collision."""
