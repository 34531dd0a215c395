"""The status of a MovePlan. It holds all that a new leader needs to go on with the plan."""

from collections.abc import Collection
from enum import StrEnum
from typing import Self

from scheduler.model.pod import Pod
from scheduler.model.wire import OwnerReference, Wire


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    STOPPING = "Stopping"
    STOPPED = "Stopped"
    SUCCEEDED = "Succeeded"

    @property
    def has_ended(self) -> bool:
        return self in (Phase.STOPPED, Phase.SUCCEEDED)


class Replacement(Wire, frozen=True):
    """How to recognise a pod that does not exist yet: it is its controller's next one.

    Only the API server's timestamps are compared, so our own clock does not matter. They count
    whole seconds, which is why the pods of the last second are listed.
    """

    owner: OwnerReference
    newest: float
    """When the controller's newest pod was created."""
    known: tuple[str, ...]
    """The UIDs of its pods that were created at that time."""
    name: str = ""
    """A StatefulSet's pod comes back under its own name."""

    @classmethod
    def after(cls, owner: OwnerReference, pods: Collection[Pod], name: str = "") -> Self:
        newest = max(pod.created_at for pod in pods)
        known = {pod.uid for pod in pods if pod.created_at == newest}
        return cls(owner, newest, tuple(sorted(known)), name)

    def matches(self, pod: Pod) -> bool:
        if not pod.owner or pod.owner.uid != self.owner.uid or self.name not in ("", pod.name):
            return False
        return pod.created_at >= self.newest and pod.uid not in self.known


class MoveInFlight(Wire, frozen=True):
    index: int
    """Its place among the plan's moves."""
    pod: str
    replacement: Replacement
    deadline: float
    is_steered: bool
    """False for another scheduler's pod."""
    selector: str = ""
    """A label selector that narrows the search for the replacement."""


class PlanStatus(Wire, frozen=True):
    """Moves start in order, so those that are done are the first `started`, less `in_flight`."""

    phase: Phase = Phase.PENDING
    message: str = ""
    started: int = 0
    done: int = 0
    total: int = 0
    in_flight: tuple[MoveInFlight, ...] = ()
