"""Sharing the engine's time, so that slow or failing pods do not hold up the others.

The controller gives the engine one short *turn* at a time (`turns.py`). The pods that are ready
wait in *lanes*, of which all but the first have a limited share of the time (`lanes.py`). An
attempt that outlasts its turn is *paused*, and is told what changed meanwhile (`pauses.py`). Code
becomes pausable through `model/pausable.py`, which lies lower because the cache and plugins use it
too.
"""
