"""Finds rules that cannot mean what they seem to."""
