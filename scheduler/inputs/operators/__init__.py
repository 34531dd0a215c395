"""Workloads whose pods an operator creates. Each kind is described as data."""
