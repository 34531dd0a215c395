"""The ways in which a simulation's scheduler may differ from the controller's."""

from msgspec import Struct


class Mode(Struct, kw_only=True):
    """The defaults are the controller's."""

    takes_any_pod: bool = False
    """It schedules a pod whichever scheduler the pod names."""
    waits_are_over: bool = False
    """A spread that yields after a wait yields at once, and a gang sits out no backoff.

    This is the only field that may change while the scheduler is in use.
    """
    finishes_searches: bool = False
    """A gang's search runs to its end in one attempt."""
    summarizes: bool = True
    """A single pod's `Placed` says why its node won."""
