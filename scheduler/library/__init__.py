"""The public API: `scheduler.load`, `scheduler.connect`, their `Cluster` and its results."""
