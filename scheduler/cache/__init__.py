"""The cluster as columns and counts, and the views that plugins read."""
