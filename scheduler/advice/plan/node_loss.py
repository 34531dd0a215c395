"""A cluster once it has lost some nodes, and their pods have gone where `plan --without` says."""

from collections.abc import Sequence

from scheduler.kube.resources import Object
from scheduler.model.annotations import DECISION
from scheduler.model.pod import UNSCHEDULABLE
from scheduler.simulation.controllers.pods import Placement
from scheduler.simulation.loaded import WhatIfSession
from scheduler.simulation.planner import PlacingProgress, Planner, simulate_for_plans


def lose_nodes(session: WhatIfSession, without: Sequence[str], progress: PlacingProgress) -> None:
    """Changes the session's world. Pods that were Pending before stay Pending."""
    world, simulation = session.world, simulate_for_plans(session)
    plan = Planner(simulation, without).run(progress)
    moved = {each.pod: each for each in plan.placements if each.moved_from}
    displaced = (pod.body["metadata"] for pod in simulation.existing.of_nodes(plan.removed_nodes))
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
