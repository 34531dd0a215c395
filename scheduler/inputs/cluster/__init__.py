"""Lays the files over a live cluster or a snapshot, and says what the result lacks."""
