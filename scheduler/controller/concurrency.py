"""What the tasks that write to the cluster wait for: a slot, their pod's lock, a current cache."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol
from weakref import WeakValueDictionary

from scheduler.model.pod import Pod

SLOTS = 96


class Slots:
    """A soft limit on the writes under way: a burst of decisions, or a gang, may exceed it."""

    def __init__(self, size: int = SLOTS) -> None:
        self._size = size
        self._taken = 0
        self._given_back = asyncio.Event()

    @property
    def has_room(self) -> bool:
        return self._taken < self._size

    def take(self) -> None:
        self._taken += 1

    def give_back(self) -> None:
        self._taken -= 1
        self._given_back.set()

    async def wait_for_room(self) -> None:
        await self._wait_until(lambda: self.has_room)

    async def wait_until_empty(self) -> None:
        await self._wait_until(lambda: not self._taken)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._given_back.clear()
            await self._given_back.wait()


class PodLocks:
    """Allows one write at a time for each pod. A lock lives only while it is in use."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def of(self, pod: Pod) -> asyncio.Lock:
        return self._locks.setdefault(pod.uid, asyncio.Lock())


class Freshness(Protocol):
    """Whether the cache is current enough to act on."""

    @property
    def current(self) -> bool: ...
    def wait_until_current(self) -> Awaitable[None]: ...
