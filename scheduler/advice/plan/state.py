"""A plan while it is being made. `reporting.py` turns it into the frozen report."""

from msgspec import Struct, field

from scheduler.advice.plan.drain import DrainObstacle
from scheduler.inputs.workloads import Autoscaler, Workload
from scheduler.kube.resources import Object
from scheduler.simulation.controllers.pods import PodPlacement, Victim
from scheduler.simulation.simulation import Simulation


class RolloutCheck(Struct, frozen=True):
    workload: Workload
    can_start: bool
    reason: str
    fix: str | None = None


class AutoscalerCheck(Struct, frozen=True):
    workload: Workload
    autoscaler: Autoscaler
    given: int
    """The count that the workload itself has."""
    fitting: int
    obstacle: str | None
    """What stops the workload short of its maximum. Counting may also have ended at its limit."""

    @property
    def maximum_fits(self) -> bool | None:
        return False if self.obstacle else self.fitting >= self.autoscaler.most or None

    def __str__(self) -> str:
        scaler, count = self.autoscaler, self.autoscaler.settles(self.given)
        if scaler.is_off_at(self.given):
            return f"{self.workload} is scaled to 0, which turns its {scaler} off."
        bound = scaler.least_field if count > self.given else scaler.most_field
        start = f"{self.workload} is scaled by its autoscaler, {scaler}."
        if count != self.given:
            start = (
                f"The count of {self.workload}, {count:,}, comes from the {bound} of its "
                f"autoscaler, {scaler}."
            )
        end = {
            True: "would fit",
            False: f"would not fit: only {self.fitting:,} would ({self.obstacle})",
            None: f"was not tried past {self.fitting:,}",
        }[self.maximum_fits]
        return f"{start} Its {scaler.most_field} of {scaler.most:,} {end}."

    def to_json(self) -> Object:
        return {
            "workload": str(self.workload),
            "autoscaler": str(self.autoscaler.manifest),
            "replicas": self.autoscaler.settles(self.given),
            "maxReplicas": self.autoscaler.most,
            "maxFits": self.maximum_fits,
            "fitting": self.fitting,
            "message": str(self),
        }


class PlanState(Struct):
    simulation: Simulation
    """The cluster as the plan leaves it."""
    placements: list[PodPlacement] = field(default_factory=list)
    asked: set[Workload] = field(default_factory=set)
    """The workloads of the files. If there are any, the plan is judged by them alone."""
    victims: list[Victim] = field(default_factory=list)
    removed_nodes: list[str] = field(default_factory=list)
    added_nodes: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Pods of the removed nodes that no controller would create again."""
    rollouts: list[RolloutCheck] | None = None
    scaled: list[AutoscalerCheck] = field(default_factory=list)
    drain_obstacles: list[DrainObstacle] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def counts(self, placement: PodPlacement) -> bool:
        return not self.asked or placement.workload in self.asked
