"""Turns a finished plan into its report, while the engine still holds the plan's outcome."""

from msgspec.structs import replace

from scheduler.advice.plan.report import Detail, NodeLoad, PlannedPod, PlanReport, UnplacedPods
from scheduler.advice.plan.state import PlanState
from scheduler.advice.rejections import example_rejections
from scheduler.advice.report import InputNotes, grouped
from scheduler.cache.device_usage import Fullness, fullness_by_driver
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.model.quantity import CPU, MEMORY, is_extended
from scheduler.model.selectors import ZONE
from scheduler.plugins.devices.demand import wants_devices
from scheduler.simulation.controllers.pods import PodPlacement


def report_plan(plan: PlanState, detail: Detail | None = None) -> PlanReport:
    simulation = plan.simulation
    report = PlanReport(
        placements=tuple(_frozen(e, simulation.cluster.pods.get(e.uid)) for e in plan.placements),
        asked=frozenset(plan.asked),
        unplaced=(),
        nodes=_node_loads(plan, detail.all_devices) if detail else {},
        victims=tuple(plan.victims),
        removed_nodes=tuple(plan.removed_nodes),
        added_nodes=tuple(plan.added_nodes),
        lost=tuple(plan.lost),
        rollouts=None if plan.rollouts is None else tuple(plan.rollouts),
        scaled=tuple(plan.scaled),
        drain_obstacles=tuple(plan.drain_obstacles),
        notes=tuple(plan.notes),
        input=InputNotes.of(simulation.objects),
    )
    groups = _unplaced_groups(report)
    explained = {
        each: replace(each, examples=example_rejections(each.pods[0].uid, simulation))
        for each in (detail.groups(groups) if detail else ())
    }
    return replace(report, unplaced=tuple(explained.get(each, each) for each in groups))


def _frozen(placement: PodPlacement, placed: Pod | None) -> PlannedPod:
    return PlannedPod(
        placement.uid,
        placement.name,
        placement.workload,
        placement.node,
        placement.message,
        placement.created,
        placement.refusal,
        placement.attached,
        placement.was_pending,
        placement.moved_from,
        placement.devices,
        placed.request.amounts if placed else {},
    )


def _unplaced_groups(report: PlanReport) -> list[UnplacedPods]:
    alike = grouped(
        (each for each in report.placements if not each.node),
        lambda each: (each.workload, each.message, report.predates_node_loss(each)),
    )
    groups = (UnplacedPods(pods, predates) for (_, _, predates), pods in alike.items())
    return sorted(groups, key=lambda group: not report.is_judged(group.pods[0]))


def _node_loads(plan: PlanState, all_devices: bool) -> dict[str, NodeLoad]:
    cluster, engine = plan.simulation.cluster, plan.simulation.engine
    view, uids = View(cluster), (each.uid for each in plan.placements)
    pods = [pod for uid in uids if (pod := cluster.pods.get(uid) or engine.pending(uid))]
    extended = filter(is_extended, {name for pod in pods for name in pod.request.amounts})
    resources = {
        name: Fullness(view.requested(name), view.nodes.allocatable(name))
        for name in (CPU, MEMORY, *sorted(extended))
    }
    counts_devices = all_devices or any(wants_devices(pod, cluster) for pod in pods)
    drivers = fullness_by_driver(cluster) if counts_devices else {}

    def at(row: int, columns: dict[str, Fullness]) -> dict[str, tuple[int, int]]:
        pairs = ((name, int(used[row]), int(total[row])) for name, (used, total) in columns.items())
        return {name: (used, total) for name, used, total in pairs if total}

    return {
        name: NodeLoad(cluster.nodes[row].labels.get(ZONE), at(row, resources), at(row, drivers))
        for name, row in sorted(cluster.nodes.rows.items())
    }
