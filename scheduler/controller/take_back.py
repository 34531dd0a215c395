"""Reporting a collision with another scheduler, and evicting our pod if nobody else settles it."""

import asyncio
import time
from functools import partial

import structlog

from scheduler.cache.cluster import CONTROLLER_KINDS, Cluster
from scheduler.controller.binder import Freshness
from scheduler.controller.eviction_gate import COLLISION, Eviction, EvictionGate
from scheduler.controller.metrics import Metrics
from scheduler.engine.other_schedulers.collisions import Collision, Collisions
from scheduler.kube import events
from scheduler.model.pod import Pod
from scheduler.plugins.interface import Cause

log = structlog.get_logger()

# Bindings can land in another order than they were decided in, which skews a spread for a moment.
SPREAD_SETTLES_IN = 2.0
BINDING_POLL = 0.1
# A budget may block the eviction until the pod's replicas are ready. After this long we give up.
RETRY_FOR = 600.0
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 30.0


def why_it_stays(pod: Pod, cluster: Cluster) -> str | None:
    """Why evicting the pod would do harm. None if its controller would simply make another."""
    owner = pod.owner
    if owner is None:
        return "nothing would create it again"
    if owner.kind == "Job":
        return "its Job would count an eviction as a failure"
    if (owner.api_version, owner.kind) == ("apps/v1", "DaemonSet"):
        return None
    controller = cluster.controller_of(pod)
    if controller and controller.uid == owner.uid:
        return None
    if owner.kind in CONTROLLER_KINDS and owner.api_version in ("v1", "apps/v1"):
        return f"its {owner.kind} is gone"
    return f"its {owner.kind} might not create it again"


class TakeBack:
    def __init__(
        self,
        collisions: Collisions,
        cluster: Cluster,
        cache: Freshness,
        gate: EvictionGate,
        recorder: events.EventRecorder,
        metrics: Metrics,
    ) -> None:
        self._collisions, self._cluster, self._cache = collisions, cluster, cache
        self._gate, self._recorder, self._metrics = gate, recorder, metrics
        self._taking_back: set[str] = set()

    async def settle(self, collision: Collision) -> None:
        pod, message = collision.ours.pod, collision.message
        if collision.cause is Cause.SPREAD:
            await asyncio.sleep(SPREAD_SETTLES_IN)
            if not self._collisions.stands(collision):
                return
        if pod.uid in self._taking_back:
            return
        if collision.is_settled_by_kubelet:
            self._report(pod, message)
        elif why := why_it_stays(pod, self._cluster):
            is_bound = pod.uid not in self._cluster.assumed
            self._report(pod, f"{message}. The pod stays, because {why}" if is_bound else message)
        else:
            self._report(pod, message)
            self._taking_back.add(pod.uid)
            try:
                await self._evict(collision)
            finally:
                self._taking_back.remove(pod.uid)

    def _report(self, pod: Pod, message: str) -> None:
        self._metrics.collisions.inc()
        log.warning("Collision", pod=str(pod), message=message)
        self._recorder.record(events.COLLISION, pod, message)

    async def _evict(self, collision: Collision) -> None:
        uid, pause = collision.ours.pod.uid, FIRST_PAUSE
        # A device is given twice before the Binding, which may then not be sent at all.
        while uid in self._cluster.assumed and self._collisions.stands(collision):  # noqa: ASYNC110
            await asyncio.sleep(BINDING_POLL)
        note = f"Evicted, so that its controller creates another pod. {collision.message}"
        is_wanted = partial(self._may_evict, collision)
        gives_up_at = time.monotonic() + RETRY_FOR
        while self._collisions.stands(collision):
            eviction = Eviction(self._cluster.pods[uid], COLLISION, note)
            if (await self._gate.evict(eviction, is_wanted)).pod_is_leaving:
                return
            if time.monotonic() > gives_up_at:
                log.warning("Leaving a collision standing", pod=str(eviction.pod))
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _may_evict(self, collision: Collision) -> bool:
        return (
            self._cache.current
            and self._collisions.stands(collision)
            and why_it_stays(collision.ours.pod, self._cluster) is None
        )
