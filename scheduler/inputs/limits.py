"""Limits on input, as stated in docs/input.md. A dump of 5,000 nodes and 150,000 pods fits."""

MAX_BYTES = 4 << 30
"""Of one file, or of standard input."""

MAX_REPLICAS = 200_000
"""Replicas that one command may make out of workloads."""

MAX_ADDED_NODES = 5_000
"""Copies that `plan --add-nodes` tries: as many as Kubernetes supports in a cluster."""
