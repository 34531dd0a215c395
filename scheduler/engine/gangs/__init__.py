"""Pods that are placed together, preempt together and are preempted together."""
