"""A cluster once it has lost some nodes, and their pods have gone where `plan --without` says."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from scheduler.advisor.branch import Branch
from scheduler.advisor.plan.planner import Planner
from scheduler.advisor.plan.result import Placement
from scheduler.advisor.plan.start import Start
from scheduler.advisor.reading.manifest import Object
from scheduler.engine.configuration import Configuration
from scheduler.model.annotations import DECISION
from scheduler.model.pod import UNSCHEDULABLE


def lose_nodes(
    world: Branch,
    configuration: Configuration,
    without: Sequence[str],
    progress: Callable[[str, int], AbstractContextManager[Callable[[], None]]],
) -> None:
    """Pods that were Pending before stay so."""
    start = Start(world, configuration)
    planner = Planner(start, without)
    with progress("Placing", len(planner.plan.placements)) as advance:
        plan = planner.run(advance)
    moved = {each.pod: each for each in plan.placements if each.moved_from}
    displaced = (pod.body["metadata"] for pod in start.pods_of_nodes(plan.removed_nodes))
    gone = [f"{each['namespace']}/{each['name']}" for each in displaced]
    gone += (each.pod for each in plan.victims if each.preemptor in moved)
    for pod in gone:
        namespace, _, name = pod.partition("/")
        if pod in moved and (old := world.get("Pod", namespace, name)):
            new = old.copy()
            new.body = _as_it_ends(moved[pod])
            world.put(new)
        else:
            world.remove("Pod", namespace, name)
    for name in plan.removed_nodes:
        world.remove("Node", "", name)


def _as_it_ends(placement: Placement) -> Object:
    body, metadata = placement.body, placement.body["metadata"]
    kept = {key: value for key, value in metadata.get("annotations", {}).items() if key != DECISION}
    body = body | {"metadata": metadata | {"annotations": kept}}
    if placement.node:
        return body | {"spec": body["spec"] | {"nodeName": placement.node}}
    condition = {"type": "PodScheduled", "status": "False", "reason": UNSCHEDULABLE}
    conditions = [condition | {"message": placement.message or ""}]
    return body | {"status": {"phase": "Pending", "conditions": conditions}}
