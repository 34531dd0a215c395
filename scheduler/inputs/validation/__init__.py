"""Checks the fields we read as the API server would, and notices keys that are out of place."""
