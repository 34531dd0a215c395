"""How many further replicas would be created and placed. The cluster gets none of them."""

from itertools import islice
from random import Random
from typing import NamedTuple

from scheduler.advisor.creation import as_pending
from scheduler.advisor.policies.refusal import Refusal
from scheduler.engine.simulator import SEED
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.controllers.volume_claims import VolumeClaims
from scheduler.simulation.simulation import Simulation


class ReplicaFit(NamedTuple):
    fitting: int
    refusal: Refusal | None = None
    reasons: str | None = None
    """Why the next one fits on no node."""
    can_preempt: bool = False

    @property
    def obstacle(self) -> str | None:
        return str(self.refusal) if self.refusal else self.reasons


def fit_replicas(wanted: int, replicas: Replicas, simulation: Simulation) -> ReplicaFit:
    """Places up to `wanted` replicas one by one, without preempting. Raises `PluginError`."""
    engine, claims, rng = simulation.engine, VolumeClaims(simulation), Random(SEED)
    with simulation.transaction(cache_only=True):
        for fitting, body in enumerate(map(as_pending, islice(replicas.unlimited(), wanted))):
            if refusal := simulation.quotas.admit_pod(body, replicas.claims_for(body)):
                return ReplicaFit(fitting, refusal)
            claims.prepare(body, replicas.claims_for(body))
            assessment = engine.assess(pod := simulation.read_pod(body))
            if not assessment.feasible.any():
                reasons = assessment.reasons or "there are no nodes"
                return ReplicaFit(fitting, None, reasons, assessment.can_preempt())
            engine.assume(pod, *assessment.choose(rng))
    return ReplicaFit(wanted)
