"""Reflectors, which keep a copy of a cluster current by listing and watching its kinds."""
