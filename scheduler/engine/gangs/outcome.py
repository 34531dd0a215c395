"""What a group's search has found, or how far it came."""

from collections.abc import Sequence

from msgspec import Struct

from scheduler.engine.gangs.trial import Step
from scheduler.engine.queueing.wakeups import Hint


class GroupOutcome(Struct):
    steps: Sequence[Step] = ()
    """One for each member, as they stand in the trial, or none."""
    shared_keys: Sequence[str] = ()
    most_placed: int = -1
    obstacle: str = ""
    """What stopped the next member, where the most were placed."""
    hints: set[Hint] = set()
    gave_up: bool = False
    """The budget ended the search, so a placement may exist."""
    unfinished: bool = False
    """It did so before each promising domain had been tried once, or the cluster changed under
    its placement. Another search can go on."""
    tried_domains: set[tuple[str, ...]] = set()
