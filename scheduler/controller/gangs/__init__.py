"""Reporting on gangs: their PodGroups' status, and metrics."""
