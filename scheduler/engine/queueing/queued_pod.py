"""A pending pod, and what the queue remembers of it."""

import math
from collections.abc import Collection
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from scheduler.engine.cycle.schedule_result import SCHEDULER_ERROR, GaveWay
from scheduler.model.pod import UNSCHEDULABLE, Pod


class State(StrEnum):
    ACTIVE = "active"
    BACKOFF = "backoff"
    UNSCHEDULABLE = "unschedulable"
    GATED = "gated"
    ASSUMED = "assumed"


class QueuedPod(Struct, eq=False):
    pod: Pod
    arrival: int
    order: int
    """Its turn among pods of its priority. A failed attempt sends it to the back."""
    rank: int = 0
    """The lowest goes first. It follows from the priority, and then from a rule's `sort_key`."""
    has_sort_key: bool = False
    state: State = State.GATED
    attempts: int = 0
    failed_bindings: int = 0
    """Counted only for a member that its gang needs."""
    first_attempt_at: float = 0.0
    backoff_until: float = 0.0
    serves_full_backoff: bool = False
    unschedulable_since: float | None = None
    rejected_by: Collection[str] = ()
    gave_way: GaveWay | None = None
    """Kept until an attempt fails, so that all its waits together have one limit."""
    revision: int = 0
    """Changes with its state and with what it asks. Either outdates a paused attempt."""

    @property
    def is_retry(self) -> bool:
        """Whether it has been tried before, by us or by an earlier leader."""
        recorded = self.pod.condition
        return bool(self.attempts or (recorded and recorded.reason == UNSCHEDULABLE))

    def count_attempt(self, now: float) -> None:
        if not self.attempts:
            self.first_attempt_at = self.gave_way.began if self.gave_way else now
        self.attempts += 1

    def waiting_since(self, now: float) -> float:
        """The recorded time comes first, to survive a failover. Time spent gated is not it."""
        recorded = self.pod.condition
        if recorded and recorded.reason in (UNSCHEDULABLE, SCHEDULER_ERROR) and recorded.since:
            return recorded.since
        return math.floor(now) if self.unschedulable_since is None else self.unschedulable_since

    def may_relax(self, now: float, waits_are_over: bool) -> bool:
        due = self.relax_at(now)
        return due is not None and (waits_are_over or due <= now)

    def relax_at(self, now: float) -> float | None:
        """When its hard spread yields, if it ever does."""
        rules = self.pod.rules
        wait = rules.options.relax_spread_after
        if wait is None or not any(constraint.hard for constraint in rules.spread):
            return None
        return self.waiting_since(now) + wait


def asks_differently(old: Pod, new: Pod) -> bool:
    """Whether an update of a pending pod is more than the echo of our own status writes."""
    return replace(old, condition=new.condition, nominated_node=new.nominated_node) != new
