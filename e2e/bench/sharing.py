"""Two schedulers fill the same nodes, each of which can hold one pod. How many pods collide?

The real kube-scheduler, with its defaults, places half the pods. The benchmark stands in for the
kubelets, which refuse a second pod for cpu or a host port, and for the pods' ReplicaSet.
"""

import asyncio
import time
from collections import defaultdict
from itertools import count
from random import Random
from statistics import mean

import uvloop

from e2e.bench import contenders
from e2e.bench.client import PODS, Client, concurrently, paced
from e2e.support import objects
from e2e.support.cluster import NO_CONTROLLERS, new_control_plane
from e2e.support.objects import SCHEDULER
from e2e.support.waiting import wait_bound
from scheduler.model.pod import DEFAULT_SCHEDULER

NODES = 100
PODS_PER_SECOND = 20
TRIALS = 3
# Longer than py-scheduler takes to evict a pod after a collision.
QUIET_SECONDS = 5

RULES = {
    "cpu": {"cpu": 5},
    "a host port": {"host_port": 8080},
    "anti-affinity": {"affinity": objects.anti_affinity("rival")},
}
CHECKED_BY_KUBELET = ("cpu", "a host port")
ARRIVALS = ("in a burst", f"at {PODS_PER_SECOND} a second")


class _Trial:
    """Follows the pods onto their nodes, and replaces those that are refused or evicted."""

    def __init__(self, client, rule, owner):
        self._client, self._rule, self._owner = client, rule, owner
        self._numbers = count()
        self._on_node = defaultdict(set)
        self.collisions = 0
        self.changed_at = time.monotonic()

    @property
    def standing(self):
        return sum(max(len(pods) - 1, 0) for pods in self._on_node.values())

    @property
    def waiting(self):
        return NODES - sum(map(len, self._on_node.values()))

    async def create(self, scheduler):
        pod = objects.pod(
            f"{scheduler}-{next(self._numbers)}",
            labels={"app": "rival"},
            schedulerName=scheduler,
            terminationGracePeriodSeconds=0,
            **RULES[self._rule],
        )
        pod["metadata"]["ownerReferences"] = [self._owner]
        await self._client.send("POST", PODS, pod)

    def follow(self, event_type, pod):
        name, spec = pod["metadata"]["name"], pod["spec"]
        here, self.changed_at = self._on_node[spec["nodeName"]], time.monotonic()
        if event_type == "DELETED":
            here.discard(name)
            self._client.spawn(self.create(spec["schedulerName"]))
        elif event_type == "ADDED":
            self.collisions += bool(here)
            if here and self._rule in CHECKED_BY_KUBELET:
                self._client.spawn(self._client.send("DELETE", f"{PODS}/{name}"))
            else:
                here.add(name)


def measure(_name, _cluster, settings):
    return {scheduler: _beside_the_default(scheduler) for scheduler in settings.schedulers}


def _beside_the_default(scheduler):
    with new_control_plane(NO_CONTROLLERS) as control_plane:
        api = control_plane.api
        for number in range(NODES):
            api.create(objects.node(f"node-{number}"))
        replica_set = api.create(objects.deployment("rival", NODES) | {"kind": "ReplicaSet"})
        owner = {key: replica_set["metadata"][key] for key in ("name", "uid")}
        owner |= {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
        control_plane.start_kube_scheduler()
        with contenders.running(scheduler, control_plane):
            return {
                f"{figure}: {rule}, {arrival}": summary(trial[figure] for trial in trials)
                for rule in RULES
                for arrival in ARRIVALS
                if (trials := [_run(control_plane, rule, arrival, owner, n) for n in range(TRIALS)])
                for figure, summary in (("collided", mean), ("standing", max), ("waiting", max))
            }


def _run(control_plane, rule, arrival, owner, seed):
    api = control_plane.api
    # Once both have bound a new pod, both have seen the last trial's pods go.
    api.delete("Pod", gracePeriodSeconds=0)
    for scheduler in SCHEDULER, DEFAULT_SCHEDULER:
        api.create(objects.pod(scheduler, schedulerName=scheduler))
        wait_bound(api, scheduler)
    return uvloop.run(_fill(control_plane, rule, arrival, owner, Random(seed)))


async def _fill(control_plane, rule, arrival, owner, rng):
    schedulers = [SCHEDULER, DEFAULT_SCHEDULER] * (NODES // 2)
    rng.shuffle(schedulers)
    async with Client.connect(control_plane) as client:
        trial = _Trial(client, rule, owner)
        await client.watch_objects(PODS, trial.follow, "spec.nodeName!=")
        if arrival == ARRIVALS[0]:
            await concurrently(trial.create, schedulers)
        else:
            async for scheduler in paced(schedulers, PODS_PER_SECOND):
                client.spawn(trial.create(scheduler))
        while trial.standing or trial.waiting:
            if time.monotonic() > trial.changed_at + QUIET_SECONDS * (3 if trial.waiting else 1):
                break
            await asyncio.sleep(0.05)
    return {"collided": trial.collisions, "standing": trial.standing, "waiting": trial.waiting}
