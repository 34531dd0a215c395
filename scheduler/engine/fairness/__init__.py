"""Sharing the engine's time, so that slow or failing pods do not hold up the others."""
