"""PodGroups and their members, and a cluster in which decisions take effect."""

from copy import deepcopy
from datetime import UTC, datetime
from itertools import count

from scheduler.engine.cycle.schedule_result import SCHEDULER_ERROR, Placed
from scheduler.model.gangs import (
    COSCHEDULING,
    FINISHED_POD,
    GROUP_NAME_ANNOTATION,
    POD_GROUP_LABEL,
    TASK,
    VOLCANO,
)
from scheduler.model.pod import parse_pod
from tests import builders as b
from tests.builders import pod

PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def pod_group(name, size, kind=COSCHEDULING, ours=None, **spec):
    annotations = {f"py-scheduler/{key}": value for key, value in (ours or {}).items()}
    return b.obj(kind, name, {"annotations": annotations}, spec={"minMember": size} | spec)


def member(group, index, on=None, cpu=1, kind=COSCHEDULING, task="", owner="", **fields):
    built = b.pod(f"{group}-{index}", on, group, cpu, **fields)
    metadata = built["metadata"]
    if kind == VOLCANO:
        metadata["annotations"] |= {GROUP_NAME_ANNOTATION: group, TASK: task}
    else:
        metadata["labels"][POD_GROUP_LABEL] = group
    if owner:
        reference = {"apiVersion": "batch/v1", "kind": "Job", "name": owner, "uid": owner}
        metadata["ownerReferences"] = [reference | {"controller": True}]
    return built


def gang(name, size, on=(), asks=None, **fields):
    """A PodGroup, with a member on each node of `on`, or else `size` pending ones."""
    nodes = on or [None] * size
    members = (member(name, index, node, **fields) for index, node in enumerate(nodes))
    return [pod_group(name, size, ours=asks), *members]


class Stage(b.World):
    """Plays the writer and the API server too. Victims terminate until they `leave`."""

    def __init__(self, *objects, **options):
        self.objects, self.evicted, self.told, self._options = {}, set(), {}, options
        super().__init__(*objects, **options)

    def apply(self, *objects):
        for each in objects:
            self.objects[each["kind"], each["metadata"]["name"]] = deepcopy(each)
        super().apply(*map(deepcopy, objects))

    def remove(self, *pods):
        self.delete(*(self.objects.pop(("Pod", name)) for name in pods))
        for (kind, _), claim in list(self.objects.items()):
            users = claim["status"].get("reservedFor") if kind == "ResourceClaim" else None
            if users and not any(("Pod", each["name"]) in self.objects for each in users):
                self.apply(claim | {"status": {}})

    def finish(self, name, phase="Succeeded"):
        self._patch(name, "status", {"phase": phase})
        self.apply(self.objects.pop(("Pod", name)) | {"kind": FINISHED_POD})

    def leave(self):
        self.remove(*(name for name in sorted(self.evicted) if ("Pod", name) in self.objects))

    def successor(self):
        """The next leader, who knows only what has been written."""
        stage = Stage(*self.objects.values(), **self._options)
        stage.now, stage.evicted = self.now, set(self.evicted)
        return stage

    def settle(self, seconds=11, evicts=lambda victim: True):
        """After a wait that outlasts any backoff. Victims that it never `evicts` are forgotten."""
        self.now += seconds
        for _ in range(200):
            if not (decisions := self.scheduler.schedule_next(self.now)):
                return self
            for decision in decisions:
                self._carry_out(decision, evicts)
        raise AssertionError("the queue never comes to rest")

    def bound(self, prefix=""):
        return self._nodes(prefix, "spec", "nodeName")

    def nominated(self, prefix=""):
        return self._nodes(prefix, "status", "nominatedNodeName")

    def held(self, prefix=""):
        pods = (parse_pod(obj) for (kind, _), obj in self.objects.items() if kind == "Pod")
        return {p.name: p.held_node for p in pods if p.held_node and p.name.startswith(prefix)}

    def _nodes(self, prefix, part, field):
        return {
            name: obj[part][field]
            for (kind, name), obj in self.objects.items()
            if kind == "Pod" and name.startswith(prefix) and obj[part].get(field)
        }

    def _carry_out(self, decision, evicts):
        name = decision.pod.name
        if isinstance(decision, Placed):
            self.objects["Pod", name]["status"].pop("nominatedNodeName", None)
            self._pre_bind(decision)
            self._patch(name, "spec", {"nodeName": decision.node})
            return
        assert decision.reason != SCHEDULER_ERROR, decision.message
        self.told[name] = decision.message
        since = datetime.fromtimestamp(decision.since, UTC).isoformat()
        condition = {"type": "PodScheduled", "status": "False", "reason": decision.reason}
        condition |= {"lastTransitionTime": since, "message": decision.message}
        status = {"nominatedNodeName": decision.nominated_node, "conditions": [condition]}
        self._patch(name, "status", status)
        for other in decision.displaced:
            self._patch(other.name, "status", {"nominatedNodeName": ""})
        for victim in (each for each in decision.evictions if evicts(each.name)):
            self.evicted.add(victim.name)
            self.scheduler.nominations.eviction_accepted(victim.uid)
            self._patch(victim.name, "status", {"conditions": [PREEMPTED]})
            self._patch(victim.name, "metadata", b.TERMINATING)

    def _pre_bind(self, placed):
        devices, volumes = map(placed.reservations.get, ("DynamicResources", "VolumeBinding"))
        for choice in devices.claims if devices else ():
            claim = self.objects["ResourceClaim", choice.claim.name]
            user = {"resource": "pods", "name": placed.pod.name, "uid": placed.pod.uid}
            status = {
                "allocation": claim["status"].get("allocation") or choice.allocation.to_json(),
                "reservedFor": [*claim["status"].get("reservedFor", ()), user],
            }
            self.apply(claim | {"status": status})
        for chosen, claim in volumes.bindings if volumes else ():
            volume = self.objects["PersistentVolume", chosen.name]
            owner = {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid}
            assert volume["spec"].get("claimRef", owner) == owner
            bound = {"spec": volume["spec"] | {"claimRef": owner}, "status": {"phase": "Bound"}}
            self.apply(volume | bound, b.claim(claim.name, volume=chosen.name))

    def _patch(self, name, part, change):
        pod = self.objects["Pod", name]
        self.apply(pod | {part: pod[part] | change})


def lone(how_many, **fields):
    return [pod(f"lone-{n}", cpu=1, **fields) for n in range(how_many)]


def take_turns(world, seconds_a_turn=0.0):
    """The pods that are placed, in order. The stopwatch has an attempt pause at every chance."""
    placed, stopwatch = [], count().__next__
    while (results := world.scheduler.take_turn(world.now, stopwatch)) is not None:
        placed += [each.pod.name for each in results if isinstance(each, Placed)]
        world.now += seconds_a_turn
    return placed
