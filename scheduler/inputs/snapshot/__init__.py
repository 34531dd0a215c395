"""A cluster as a file: all that an answer depends on, and nothing else."""
