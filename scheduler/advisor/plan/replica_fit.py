"""How many further replicas would be created and placed. The cluster gets none of them."""

from itertools import islice
from typing import NamedTuple

from scheduler.advisor.policies.refusal import Refusal
from scheduler.simulation.controllers.quotas import Creations
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.controllers.volume_claims import Claims
from scheduler.simulation.simulation import Simulation, as_pending


class Room(NamedTuple):
    fitting: int
    refusal: Refusal | None = None
    reasons: str | None = None
    """Why the next one fits on no node."""
    can_preempt: bool = False

    @property
    def obstacle(self) -> str | None:
        return str(self.refusal) if self.refusal else self.reasons


def room_for(wanted: int, replicas: Replicas, creations: Creations, simulation: Simulation) -> Room:
    """Raises `PluginError`."""
    creations, claims = creations.what_if(), Claims(simulation)
    with simulation.engine.assuming() as place:
        for fitting, body in enumerate(map(as_pending, islice(replicas.unlimited(), wanted))):
            if refusal := creations.admit_pod(body, replicas.claims_for(body)):
                return Room(fitting, refusal)
            claims.prepare(body, replicas.claims_for(body))
            if failed := place(simulation.read_pod(body)):
                preemption = failed.preempt()
                reasons = failed.reasons or "there are no nodes"
                return Room(fitting, None, reasons, bool(preemption and preemption.eviction))
    return Room(wanted)
