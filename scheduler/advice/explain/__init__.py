"""Why a pod goes, or cannot go, to each node."""
