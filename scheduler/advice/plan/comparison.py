"""`plan --compare-config`: what another configuration would change."""

from collections import Counter, defaultdict
from typing import NamedTuple

from scheduler.advice.plan.report import PlanReport
from scheduler.advice.plan.reporting import report_plan
from scheduler.advice.plan.state import PlanState
from scheduler.advice.report import Report, Verdict
from scheduler.inputs.owners import Workload
from scheduler.kube.resources import Object
from scheduler.model.wording import counted
from scheduler.simulation.controllers.pods import Placement
from scheduler.simulation.existing_pods import NODE_BOUND_KINDS


class Move(NamedTuple):
    """A node of None means Pending. A pod that only one of the plans evicts has its old node."""

    pod: str
    workload: Workload
    before: str | None
    after: str | None


class Side(NamedTuple):
    plan: PlanReport
    pending: list[str]
    empty_nodes: list[str]
    """The nodes that have no pods but DaemonSets' and static ones."""

    @classmethod
    def of(cls, plan: PlanState) -> "Side":
        cluster = plan.simulation.cluster
        workloads = {uid: pod.workload for uid, pod in plan.simulation.existing.by_uid.items()}
        workloads.update((each.uid, each.workload) for each in plan.placements)
        pods = cluster.pods.values()
        used = {pod.node_name for pod in pods if workloads[pod.uid].kind not in NODE_BOUND_KINDS}
        pending = [each.pod for each in plan.placements if not each.node]
        return cls(report_plan(plan), pending, sorted(cluster.nodes.rows.keys() - used))


class ComparisonReport(Report, frozen=True):
    other: str
    """The name of the other configuration."""
    before: Side
    after: Side
    moves: list[Move]

    @property
    def plan(self) -> PlanReport:
        return self.before.plan

    def _judge(self) -> Verdict:
        moved = counted(len(self.moves), "placement") if self.moves else "no placement"
        return Verdict(self.plan.verdict.ok, f"With {self.other}, {moved} would change.")

    def to_json(self) -> Object:
        sides = {"before": self.before, "after": self.after}
        return self.plan.to_json() | {
            "comparison": {
                "placements": [
                    each._asdict() | {"workload": str(each.workload)} for each in self.moves
                ],
                "pending": {name: side.pending for name, side in sides.items()},
                "emptyNodes": {name: side.empty_nodes for name, side in sides.items()},
                "victims": {
                    name: [each.pod for each in side.plan.victims] for name, side in sides.items()
                },
                "succeeds": {name: side.plan.verdict.ok for name, side in sides.items()},
            }
        }


def compare_plans(old: PlanState, new: PlanState, name: str) -> ComparisonReport:
    """Each plan's simulation must still be as that plan has left it."""
    before, after = Side.of(old), Side.of(new)
    return ComparisonReport(name, before, after, _moves(old, new), input=after.plan.input)


def _moves(before: PlanState, after: PlanState) -> list[Move]:
    """Replicas that only trade places with each other have not moved."""
    old, new = ({each.uid: each for each in plan.placements} for plan in (before, after))

    def node_in(placements: dict[str, Placement], pod: Placement) -> str | None:
        return placements[pod.uid].node if pod.uid in placements else pod.moved_from

    by_workload: dict[Workload, list[Move]] = defaultdict(list)
    for pod in (new | old).values():
        move = Move(pod.pod, pod.workload, node_in(old, pod), node_in(new, pod))
        if move.before != move.after:
            by_workload[pod.workload].append(move)
    moves = []
    for own in by_workload.values():
        left, reached = Counter(each.before for each in own), Counter(each.after for each in own)
        vacated, taken = left - reached, (reached - left).elements()
        for each in own:
            if vacated[each.before] > 0:
                vacated[each.before] -= 1
                moves.append(each._replace(after=next(taken)))
    return moves
