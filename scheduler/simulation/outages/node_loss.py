"""Which nodes a what-if takes away, and in what way."""

from enum import StrEnum, auto
from typing import NamedTuple


class LostAs(StrEnum):
    """The values of `--as`."""

    DOWN = auto()
    DRAINED = auto()
    DELETED = auto()


class NodeLoss(NamedTuple):
    nodes: tuple[str, ...] = ()
    """Each is a node's name or a label selector."""
    lost_as: LostAs = LostAs.DOWN
    within_budget: bool = False
    """Whether a workload that loses replicas passes if its disruption budget is still met."""


NO_LOSS = NodeLoss()
