"""Loads users' plugins, and runs them for the engine."""
