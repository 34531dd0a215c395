"""Reporting on groups: their PodGroups' status, and metrics."""
