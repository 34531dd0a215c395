"""How many more replicas of a workload fit."""
