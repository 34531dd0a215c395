"""The pre-bind step: writing what a built-in plugin has reserved, before its pod is bound."""

import asyncio
import time
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from scheduler.cache.indexes import MultiMap
from scheduler.model.pod import Pod

# Some changes bring no event about an awaited object, such as the node's deletion.
RECHECK_PERIOD = 5.0


class PreBind(Protocol):
    """One plugin's step. Each method takes that plugin's reservation for the pod.

    `ClusterError` or `ReservationLostError` from any of them fails the attempt.
    """

    @property
    def activity(self) -> str:
        """What the message of a failure says that it was doing."""

    async def write(self, pod: Pod, reservation: Any, /) -> None:
        """A failure does not undo this write, so a later attempt must be able to repeat it."""

    def awaited(self, reservation: Any, /) -> Collection[Hashable]:
        """What must still change before the Binding: UIDs, or pairs of a kind and a name."""

    def timeout(self, reservation: Any, /) -> float: ...


@runtime_checkable
class Undoable(Protocol):
    """A step whose writes can be undone. It holds its reservation while they are in flight."""

    async def undo(self, pod: Pod, reservation: Any, /) -> None:
        """Undoes the writes for a pod that is surely not bound, and will be tried again."""

    async def settle(self, reservation: Any, changes: "ObjectChanges", /) -> bool:
        """Releases the reservation once the cache shows the writes. True if that frees any."""


class ObjectChanges:
    """Lets a task sleep until the watches have news of certain objects."""

    def __init__(self) -> None:
        self._waiting_on: MultiMap[Hashable, asyncio.Event] = MultiMap()

    def notify(self, key: Hashable) -> None:
        for event in self._waiting_on.values_of(key):
            event.set()

    async def wait_out(self, awaited: Callable[[], Collection[Hashable]], seconds: float) -> bool:
        """Waits until `awaited` returns nothing. False if the time runs out first."""
        deadline = time.monotonic() + seconds
        while keys := awaited():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            changed = asyncio.Event()
            for key in keys:
                self._waiting_on.add(key, changed)
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, RECHECK_PERIOD)):
                        await changed.wait()
            finally:
                for key in keys:
                    self._waiting_on.discard(key, changed)
        return True
