"""Sends a pod's Binding, and finds out whether it took effect when the reply is lost."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress

import structlog

from scheduler.cache.cluster import ClusterCache
from scheduler.controller.binding.devices import DevicePreBind, release_claim
from scheduler.controller.binding.pre_bind import ObjectChanges, PreBind, Undoable
from scheduler.controller.binding.volumes import VolumePreBind
from scheduler.controller.concurrency import SLOTS, Freshness, PodLocks, Slots
from scheduler.engine.cycle.schedule_result import Placed
from scheduler.engine.other_schedulers.collisions import Collisions
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.client import Client
from scheduler.kube.errors import ApiError, ClusterError, NoReplyError
from scheduler.kube.writes import WRITE_TIMEOUT, patch_status, post_binding, read_node_name
from scheduler.model.annotations import DECISION
from scheduler.model.features import Features
from scheduler.model.pod import Pod
from scheduler.plugins.dynamic_resources import ClaimRelease
from scheduler.plugins.interface import ReservationLostError

log = structlog.get_logger()

READ_PAUSE = 1.0
MAX_REPEATS = 3

PRE_BIND: Mapping[str, Callable[[Client, ClusterCache], PreBind]] = {
    "VolumeBinding": VolumePreBind,
    "DynamicResources": DevicePreBind,
}
"""The pre-bind step of each built-in plugin that has a reserve step."""


class NotBoundError(Exception):
    """The pod is surely not bound, so its room may be freed."""


class OutdatedDecisionError(NotBoundError):
    """Another scheduler has taken the pod's place since we chose it."""


class PodGoneError(Exception):
    """The pod is deleted. A finalizer may delay the event that would free its room."""


class Binder:
    def __init__(
        self,
        client: Client,
        scheduler: Scheduler,
        cache: Freshness,
        locks: PodLocks,
        collisions: Collisions,
        *,
        annotate: bool,
    ) -> None:
        # More Bindings than the throttle passes in a second would only wait, and delay a shutdown.
        qps = scheduler.configuration.client_qps
        self.slots = Slots(min(SLOTS, math.ceil(qps)) if qps else SLOTS)
        self.changes = ObjectChanges()
        self._pre_bind = {name: new(client, scheduler.cluster) for name, new in PRE_BIND.items()}
        self._undoable = {
            name: step for name, step in self._pre_bind.items() if isinstance(step, Undoable)
        }
        self._client = client
        self._scheduler = scheduler
        self._cache = cache
        self._locks = locks
        self._collisions = collisions
        self._annotate = annotate
        self._on_the_wire = asyncio.Semaphore(SLOTS)
        self._in_pre_bind: set[str] = set()

    async def bind(self, placed: Placed) -> bool:
        """Call with a slot taken. Return False if someone else bound the pod."""
        try:
            return await self._bind(placed)
        except NotBoundError:
            # Once a pod is gone, the controller manager frees what is still reserved for it.
            for name in placed.reservations.keys() & self._undoable.keys():
                if self._is_ours_to_bind(placed):
                    await self._undoable[name].undo(placed.pod, placed.reservations[name])
            raise

    async def settle(self, placed: Placed) -> list[str]:
        """Call this after `bind`, however it ended. Returns the plugins that freed something."""
        return [
            name
            for name in placed.reservations.keys() & self._undoable.keys()
            if await self._undoable[name].settle(placed.reservations[name], self.changes)
        ]

    async def release(self, release: ClaimRelease) -> None:
        async with self._on_the_wire:
            await release_claim(self._client, release)

    async def _bind(self, placed: Placed) -> bool:
        if placed.reservations:
            self._in_pre_bind.add(placed.pod.uid)
            try:
                await self._announce(placed)
                await self._run_pre_bind(placed)
                if placed.pod.uid not in self._in_pre_bind:
                    raise NotBoundError("preempted by DefaultPreemption")
                if not self._is_ours_to_bind(placed):
                    raise PodGoneError
            finally:
                self._in_pre_bind.discard(placed.pod.uid)
        async with self._locks.of(placed.pod), self._on_the_wire:
            if self._collisions.is_outdated(placed):
                raise OutdatedDecisionError
            try:
                await self._post(placed)
            except ClusterError as error:
                return await self._recover(placed, error)
        return True

    def announces(self, placed: Placed) -> bool:
        return is_announced(placed, self._scheduler.cluster.features)

    def cancel_pre_bind(self, pod: Pod) -> bool:
        """Stops a pod that waits in pre-bind from being bound. False if it is not waiting."""
        if pod.uid not in self._in_pre_bind:
            return False
        self._in_pre_bind.remove(pod.uid)
        self.changes.notify(pod.uid)
        return True

    async def is_unbound(self, pod: Pod) -> bool:
        """Whether a Binding that was accepted has been undone, as by a restore of etcd."""
        async with self._locks.of(pod), self._on_the_wire:
            while self._scheduler.is_assumed(pod.uid):
                with suppress(ClusterError):
                    return not await read_node_name(self._client, pod)
                await asyncio.sleep(READ_PAUSE)
        return False

    async def _announce(self, placed: Placed) -> None:
        if self.announces(placed):
            try:
                async with self._locks.of(placed.pod), self._on_the_wire:
                    await patch_status(self._client, placed.pod, None, placed.node)
            except ClusterError as error:
                log.warning("Cannot write the status", pod=str(placed.pod), error=str(error))

    async def _run_pre_bind(self, placed: Placed) -> None:
        for name, reservation in placed.reservations.items():
            with self._blaming(name):
                async with self._on_the_wire:
                    await self._pre_bind[name].write(placed.pod, reservation)
        # Waiting for other controllers may take minutes, so it holds no slot.
        self.slots.give_back()
        try:
            while True:
                for name in placed.reservations:
                    with self._blaming(name):
                        await self._wait_for_pre_bind(placed, name)
                if self._cache.current:
                    return
                await self._cache.wait_until_current()
        finally:
            self.slots.take()

    async def _wait_for_pre_bind(self, placed: Placed, name: str) -> None:
        step, reservation = self._pre_bind[name], placed.reservations[name]

        def awaited() -> Collection[Hashable]:
            goes_on = placed.pod.uid in self._in_pre_bind and self._is_ours_to_bind(placed)
            keys = step.awaited(reservation) if goes_on else ()
            return {placed.pod.uid, *keys} if keys else ()

        if not await self.changes.wait_out(awaited, timeout := step.timeout(reservation)):
            raise ReservationLostError(f"not bound after {timeout:g} s")

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ClusterError, ReservationLostError) as error:
            activity = self._pre_bind[name].activity
            raise NotBoundError(f'running PreBind plugin "{name}": {activity}: {error}') from None

    def _is_ours_to_bind(self, placed: Placed) -> bool:
        uid = placed.pod.uid
        return self._scheduler.is_assumed(uid) and not self._scheduler.cluster.pods[uid].terminating

    async def _post(self, placed: Placed) -> None:
        annotations = {DECISION: placed.summary} if self._annotate else {}
        await post_binding(self._client, placed.pod, placed.node, annotations)

    async def _recover(self, placed: Placed, error: ClusterError) -> bool:
        """Whether the pod is on our node after an error. Its room is held until that is known."""
        node = "" if _surely_failed(error) else await self._learn_fate(placed, error)
        if node is None:
            raise PodGoneError
        if not node:
            raise NotBoundError(f'running Bind plugin "DefaultBinder": {error}')
        # If it is on another node the watch will say so, and that frees the room.
        return node == placed.node

    async def _learn_fate(self, placed: Placed, error: ClusterError) -> str | None:
        """The pod's node, as `read_node_name` gives it.

        While a Binding may still be on its way, an unbound pod proves nothing. Either a repeat
        lands, after which the first can only conflict, or we outwait the server's own timeout.
        """
        in_doubt_until = time.monotonic() + WRITE_TIMEOUT if _may_yet_land(error) else 0
        repeats = 0
        while self._scheduler.is_assumed(placed.pod.uid):
            if in_doubt_until and repeats < MAX_REPEATS and self._may_send_again(placed):
                repeats += 1
                try:
                    await self._post(placed)
                    return placed.node
                except ClusterError as again:
                    if _may_yet_land(again):
                        in_doubt_until = time.monotonic() + WRITE_TIMEOUT
            conclusive = time.monotonic() >= in_doubt_until
            with suppress(ClusterError):
                if (node := await read_node_name(self._client, placed.pod)) != "" or conclusive:
                    return node
            await asyncio.sleep(READ_PAUSE)
        confirmed = self._scheduler.cluster.pods.get(placed.pod.uid)
        return confirmed.node_name if confirmed else None

    def _may_send_again(self, placed: Placed) -> bool:
        cluster = self._scheduler.cluster
        return (
            self._cache.current
            and placed.node in cluster.nodes
            and not set(cluster.overcommitted(placed.node)) & placed.pod.request.amounts.keys()
            and not self._collisions.is_outdated(placed)
        )


def is_announced(placed: Placed, features: Features) -> bool:
    """Whether the pod's status names its node while it waits, for autoscalers to see."""
    return bool(placed.reservations) and features.nomination_as_expectation


def _surely_failed(error: ClusterError) -> bool:
    if isinstance(error, ApiError):
        # 409 is also the answer when the pod is already bound, even to the same node.
        return error.status < 500 and error.status not in (404, 408, 409)
    return not (isinstance(error, NoReplyError) and error.sent)


def _may_yet_land(error: ClusterError) -> bool:
    """Whether a timeout ended the request. Unlike a refused one, it may still take effect."""
    if isinstance(error, ApiError):
        return error.status in (408, 502, 504) or "etcdserver" in str(error)
    return isinstance(error, NoReplyError) and error.sent
