"""A priority queue of UIDs, from which any can be removed."""

import heapq
from typing import NamedTuple


class Place(NamedTuple):
    rank: float
    order: int
    uid: str


class Heap:
    def __init__(self) -> None:
        self._heap: list[Place] = []
        self._live: dict[str, Place] = {}

    def __len__(self) -> int:
        return len(self._live)

    def __contains__(self, uid: str) -> bool:
        return uid in self._live

    def push(self, uid: str, rank: float, order: int) -> None:
        place = self._live[uid] = Place(rank, order, uid)
        heapq.heappush(self._heap, place)
        # Removed entries stay until they surface. Don't let them outnumber the live ones.
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = sorted(self._live.values())

    def discard(self, uid: str) -> None:
        self._live.pop(uid, None)

    def peek(self) -> Place | None:
        while self._heap:
            if self._live.get(self._heap[0].uid) is self._heap[0]:
                return self._heap[0]
            heapq.heappop(self._heap)
        return None
