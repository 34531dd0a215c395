"""Choosing victims, and keeping the room that they free for the preemptor."""
