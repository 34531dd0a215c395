"""One scheduling attempt: filter, score, choose a node, and report the outcome."""
