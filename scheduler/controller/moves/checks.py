"""Whether a planned move may be made now, judged on the live cache."""

from collections.abc import Collection
from typing import NamedTuple, Self

from msgspec.structs import replace

from scheduler.cache.view import View
from scheduler.engine.cycle.framework import PluginError
from scheduler.engine.replacements import stand_in_for
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.resources import Object
from scheduler.model.eviction_guards import Guard, guards_of
from scheduler.model.features import Features
from scheduler.model.move_plan import Move
from scheduler.model.pod import Pod, parse_pod
from scheduler.simulation.existing_pods import NODE_BOUND_KINDS


class LivePod(NamedTuple):
    """A pod as the API server has just shown it. The cache keeps less of a placed pod."""

    pod: Pod
    """It has the fields of a pending pod, such as its owner, even if it has a node."""
    is_ready: bool
    guards: tuple[tuple[Guard, str], ...]

    @classmethod
    def parse(cls, obj: Object, features: Features) -> Self:
        pending = parse_pod(obj | {"spec": obj["spec"] | {"nodeName": ""}}, features)
        conditions = obj.get("status", {}).get("conditions", ())
        is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
        pod = replace(pending, node_name=obj["spec"].get("nodeName", ""))
        return cls(pod, is_ready, tuple(guards_of(pod, obj)))


def belongs_to_node(pod: Pod) -> bool:
    return pod.owner is not None and pod.owner.kind in NODE_BOUND_KINDS


def why_it_stays(live: LivePod, included: Collection[str]) -> str | None:
    """What forbids moving the pod anywhere. A plan cannot include bare pods or gangs' members."""
    if belongs_to_node(live.pod):
        return "it belongs to its node"
    return next((why for guard, why in live.guards if guard not in included), None)


def why_illegal(scheduler: Scheduler, pod: Pod, move: Move, emptied: Collection[str]) -> str | None:
    """None if the replacement would fit its destination once the pod has gone.

    The stand-in is what is filtered, so that the move's own reservation does not count against it.
    """
    cluster = scheduler.cluster
    row = cluster.nodes.rows.get(move.destination)
    if row is None:
        return f"the node {move.destination} is gone"
    try:
        filtered = scheduler.framework.filter(stand_in_for(pod), View(cluster).without([pod]))
    except PluginError as error:
        return str(error)
    if not filtered.feasible[row]:
        why = next(each.describe(row) for _, each in filtered.rejections if each.nodes[row])
        return f"it no longer fits {move.destination}: {why}"
    if not scheduler.configuration.serves(pod.scheduler_name):
        unwanted = filtered.feasible & cluster.nodes.named([move.source, *emptied])
        if unwanted.any():
            return f"{pod.scheduler_name} could place it on {cluster.nodes.names(unwanted)[0]}"
    return None


def are_independent(one: tuple[Move, Pod], other: tuple[Move, Pod]) -> bool:
    """Whether neither move can change what is legal for the other, beyond the room it reserves."""
    (move, pod), (other_move, other_pod) = one, other
    if move.source == other_move.destination or move.destination == other_move.source:
        return False
    # A reservation does not count against a pod of a higher priority.
    if move.destination == other_move.destination and pod.priority != other_pod.priority:
        return False
    return not (_counts(pod, other_pod) or _counts(other_pod, pod))


def _counts(pod: Pod, other: Pod) -> bool:
    """Whether a hard rule of the pod may select the other. Namespaces are ignored, to be safe."""
    rules = pod.rules
    spread = [each.selector for each in rules.spread if each.hard]
    terms = [each.selector for each in rules.affinity + rules.anti_affinity]
    return any(each is not None and each.matches(other.labels) for each in spread + terms)
