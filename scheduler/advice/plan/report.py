"""The report of a plan: where each pod goes, and why the others go nowhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from scheduler.advice.plan.drain import DrainObstacle
from scheduler.advice.plan.state import AutoscalerCheck, RolloutCheck
from scheduler.advice.report import Report, Verdict
from scheduler.inputs.errors import AdmissionRefusal
from scheduler.inputs.workloads import Workload
from scheduler.kube.resources import Object
from scheduler.model.wording import counted, some_of
from scheduler.simulation.controllers.device_claims import GivenDevice
from scheduler.simulation.controllers.pods import Victim
from scheduler.simulation.controllers.volume_claims import AttachedVolume


class PlannedPod(Struct, frozen=True, gc=False):
    uid: str
    name: str
    workload: Workload
    node: str | None
    message: str | None
    """Why the pod has no node."""
    created: bool
    """False if the pod is refused, or waits for the StatefulSet's pod before it."""
    refusal: AdmissionRefusal | None
    attached: AttachedVolume | None
    """The volume that keeps the pod from starting on its node."""
    was_pending: bool
    moved_from: str | None
    devices: Sequence[GivenDevice]
    requests: Mapping[str, int]
    """What the pod takes on its node. Empty if it has none."""

    @property
    def pod(self) -> str:
        return f"{self.workload.namespace}/{self.name}"

    def to_json(self) -> Object:
        return (
            {
                "pod": self.pod,
                "node": self.node,
                "message": self.message,
                "workload": str(self.workload),
                "created": self.created,
            }
            | ({"refusal": self.refusal.to_json()} if self.refusal else {})
            | ({"devices": [each._asdict() for each in self.devices]} if self.devices else {})
            | ({"cannotStart": str(self.attached)} if self.attached else {})
        )


class UnplacedPods(Struct, frozen=True, eq=False):
    """The pods of one workload that get no node, all with the same message."""

    pods: Sequence[PlannedPod]
    predates_node_loss: bool
    """The plan removes nodes, and these pods were Pending before that."""
    examples: Sequence[str] = ()
    """One rejected node for each reason, if the reader's `Detail` asked for this group."""

    @property
    def was_pending(self) -> bool:
        return all(each.was_pending for each in self.pods)


class NodeLoad(NamedTuple):
    """A node as the plan leaves it. Each pair is the amount in use and the total."""

    zone: str | None
    resources: Mapping[str, tuple[int, int]]
    """cpu, memory, and the extended resources that the plan's pods request."""
    devices: Mapping[str, tuple[int, int]]
    """By driver."""


class Detail(NamedTuple):
    """The costly parts of a report that its reader shows. The others are not worked out."""

    groups: Callable[[Sequence[UnplacedPods]], Iterable[UnplacedPods]] = list
    """Picks the groups that get examples. Each costs one more run of the filters."""
    all_devices: bool = False
    """Count the nodes' devices even if no pod of the plan claims one."""


class PlanReport(Report, frozen=True):
    placements: Sequence[PlannedPod]
    asked: frozenset[Workload]
    """The workloads of the files. If there are any, the plan is judged by them alone."""
    unplaced: Sequence[UnplacedPods]
    """The groups that the plan is judged by come first."""
    nodes: Mapping[str, NodeLoad]
    """In order of name. Empty if the reader asked for no `Detail`."""
    victims: Sequence[Victim]
    removed_nodes: Sequence[str]
    added_nodes: Sequence[str]
    lost: Sequence[str]
    """The pods of the removed nodes that no controller would create again."""
    rollouts: Sequence[RolloutCheck] | None
    scaled: Sequence[AutoscalerCheck]
    drain_obstacles: Sequence[DrainObstacle]
    notes: Sequence[str]

    def is_judged(self, pod: PlannedPod) -> bool:
        return not self.asked or pod.workload in self.asked

    def predates_node_loss(self, pod: PlannedPod) -> bool:
        return bool(self.removed_nodes) and pod.was_pending and not pod.node

    def _judge(self) -> Verdict:
        own = [*filter(self.is_judged, self.placements)]
        blocked = sum(not each.can_start for each in self.rollouts or ())
        ok = not blocked and all(each.node and not each.attached for each in own)

        judged = [each for each in own if not self.predates_node_loss(each)]
        if left := sum(not each.node for each in judged):
            text = f"{len(judged) - left:,} of {counted(len(judged), 'pod')} would be placed"
            text += f", and {left:,} would not"
        elif judged:
            text = f"{'all ' * (len(judged) > 1)}{counted(len(judged), 'pod')} would be placed"
        else:
            text = "there is nothing to place"
        if removed := self.removed_nodes:
            text = f"without {counted(len(removed), 'node')} ({some_of(removed)}), {text}"
        text = f"{text[0].upper()}{text[1:]}."
        if stalled := sum(bool(each.attached) for each in judged):
            text += f" {stalled:,} of those placed could not start."
        if before := sum(len(each.pods) for each in self.unplaced if each.predates_node_loss):
            text += f" {before:,} more had no node before, and would get none."
        if blocked:
            text += f" {counted(blocked, 'rollout')} cannot start."
        return Verdict(ok, text)

    def to_json(self) -> Object:
        result: Object = {
            "placements": [each.to_json() for each in self.placements],
            "victims": [
                {"pod": each.pod, "node": each.node, "preemptor": each.preemptor}
                | ({"violatedBudgets": each.violated_budgets} if each.violated_budgets else {})
                for each in self.victims
            ],
            "removedNodes": self.removed_nodes,
            "lost": self.lost,
            "pendingBefore": [e.pod for e in self.placements if self.predates_node_loss(e)],
            "budgets": [each._asdict() for each in self.drain_obstacles],
            "autoscalers": [each.to_json() for each in self.scaled],
            "notes": self.notes,
        }
        if self.rollouts is not None:
            result["rollouts"] = [
                {
                    "deployment": f"{each.workload.namespace}/{each.workload.name}",
                    "kind": each.workload.kind,
                    "canStart": each.can_start,
                    "reason": each.reason,
                    "fix": each.fix,
                }
                for each in self.rollouts
            ]
        return result
