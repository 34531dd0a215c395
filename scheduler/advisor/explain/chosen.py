"""The pod that an explanation is about."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from scheduler.advisor.reading.manifest import Object
from scheduler.simulation.simulation import Simulation

if TYPE_CHECKING:
    from scheduler.simulation.controllers.pods import Placement


class Chosen(Struct, frozen=True):
    body: Object
    planned: "tuple[Placement, Simulation] | None" = None
    """For a pod that does not exist yet: what a plan does with it, and where that plan ends."""
    why_none: str | None = None
    """Why a DaemonSet makes no pod. `body` is then the pod that it would make."""
    notes: Sequence[str] = ()
