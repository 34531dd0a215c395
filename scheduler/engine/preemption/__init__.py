"""Choosing the pods to evict for a pod that fits nowhere."""
