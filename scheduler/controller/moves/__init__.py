"""Carrying out MovePlans. `run.py` decides, `executor.py` does the I/O, and kopf drives both."""
