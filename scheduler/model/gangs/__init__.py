"""Groups of pods: what a pod says of its group, and the PodGroups of three APIs."""
