"""Sharing nodes with other schedulers: giving way to their pods, and finding collisions."""
