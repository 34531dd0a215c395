"""Writing why a pod is pending, and where it is nominated."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import structlog

from scheduler.controller.concurrency import PodLocks
from scheduler.kube.client import Client
from scheduler.kube.errors import ClusterError
from scheduler.kube.writes import NotScheduled, patch_status
from scheduler.model.pod import Pod

log = structlog.get_logger()

WRITERS = 4
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 10.0


@dataclass(frozen=True, slots=True)
class _Status:
    """A pod's status to be written. A part that is None is left as it is."""

    pod: Pod = field(compare=False)
    condition: NotScheduled | None
    nominated_node: str | None
    failures: int = field(default=0, compare=False)

    @property
    def is_recorded(self) -> bool:
        if self.nominated_node not in (None, self.pod.nominated_node):
            return False
        wanted, recorded = self.condition, self.pod.condition
        return wanted is None or (
            recorded is not None
            and (recorded.status, recorded.reason) == ("False", wanted.reason)
            and recorded.message == wanted.message
            # A server before 1.34 does not keep the generation.
            and recorded.observed_generation in (0, self.pod.generation)
        )


class Statuses:
    """Only a pod's latest status is kept. It is retried until it is written or cancelled."""

    def __init__(self, client: Client, locks: PodLocks) -> None:
        self._client = client
        self._locks = locks
        self._unwritten: dict[str, _Status] = {}
        # The cache may not show our last write yet, so it alone cannot say what has changed.
        self._last_sent: dict[str, _Status] = {}
        self._queue: asyncio.Queue[str] = asyncio.Queue()
        self._queued: set[str] = set()

    def report(self, pod: Pod, condition: NotScheduled | None, nominated_node: str | None) -> None:
        if earlier := self._unwritten.get(pod.uid):
            condition = condition or earlier.condition
            nominated_node = earlier.nominated_node if nominated_node is None else nominated_node
        status = _Status(pod, condition, nominated_node, earlier.failures if earlier else 0)
        if earlier or not status.is_recorded or self._last_sent.get(pod.uid, status) != status:
            self._unwritten[pod.uid] = status
            if not status.failures:
                self._enqueue(pod.uid)

    async def write_now(self, pod: Pod) -> None:
        """Tries once to write the pod's status, ahead of the queue."""
        async with self._locks.of(pod):
            await self._write(pod.uid)

    def cancel(self, uid: str) -> None:
        """Drops the unwritten status of a pod that is assumed, bound or deleted."""
        self._unwritten.pop(uid, None)
        self._last_sent.pop(uid, None)

    def retain(self, exists: Callable[[str], bool]) -> None:
        for uid in self._unwritten.keys() | self._last_sent.keys():
            if not exists(uid):
                self.cancel(uid)

    async def run(self) -> None:
        await asyncio.gather(*(self._write_forever() for _ in range(WRITERS)))

    def _enqueue(self, uid: str) -> None:
        if uid not in self._queued:
            self._queued.add(uid)
            self._queue.put_nowait(uid)

    async def _write_forever(self) -> None:
        while True:
            uid = await self._queue.get()
            self._queued.discard(uid)
            if status := self._unwritten.get(uid):
                async with self._locks.of(status.pod):
                    await self._write(uid)

    async def _write(self, uid: str) -> None:
        status = self._unwritten.get(uid)
        if status is None:
            return
        self._last_sent[uid] = status
        try:
            await patch_status(self._client, status.pod, status.condition, status.nominated_node)
        except ClusterError as error:
            if error.status != 404:
                self._retry_later(uid, error)
                return
        latest = self._unwritten.get(uid)
        if latest is status:
            del self._unwritten[uid]
        elif latest is not None:
            self._unwritten[uid] = replace(latest, failures=0)
            self._enqueue(uid)

    def _retry_later(self, uid: str, error: ClusterError) -> None:
        if status := self._unwritten.get(uid):
            if not status.failures:
                log.warning("Cannot write the status", pod=str(status.pod), error=str(error))
            self._unwritten[uid] = replace(status, failures=status.failures + 1)
            pause = min(FIRST_PAUSE * 2 ** min(status.failures, 10), LONGEST_PAUSE)
            asyncio.get_running_loop().call_later(pause, self._enqueue, uid)
