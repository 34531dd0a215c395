"""Passes one kind's events from its reflector to the event handler."""

import asyncio
import time
from typing import Protocol

from scheduler.kube.resources import Object
from scheduler.kube.watch.list_watch import WatchEvent

_YIELD_PERIOD = 0.005


class EventHandler(Protocol):
    """Events may repeat, and only those of one UID come in order."""

    def object_changed(self, kind: str, obj: Object) -> None: ...
    def object_deleted(self, kind: str, uid: str) -> None: ...
    def objects_listed(self, kind: str, uids: set[str]) -> None:
        """A list has ended. Only these objects exist, and `object_changed` has had each."""


class Informer:
    def __init__(self, kind: str, handler: EventHandler) -> None:
        self._kind = kind
        self._handler = handler
        self._listed_uids: set[str] = set()

    def start_list(self) -> None:
        self._listed_uids = set()

    async def load(self, items: list[Object]) -> None:
        """Hands over a page of a list, and lets other tasks run every few milliseconds."""
        yield_at = time.monotonic() + _YIELD_PERIOD
        for obj in items:
            self._listed_uids.add(obj["metadata"]["uid"])
            self._handler.object_changed(self._kind, obj)
            if time.monotonic() > yield_at:
                await asyncio.sleep(0)
                yield_at = time.monotonic() + _YIELD_PERIOD

    def finish_list(self) -> int:
        """Returns how many objects the list had."""
        uids, self._listed_uids = self._listed_uids, set()
        self._handler.objects_listed(self._kind, uids)
        return len(uids)

    def handle(self, event: WatchEvent) -> None:
        if event.type == "DELETED":
            self._handler.object_deleted(self._kind, event.object["metadata"]["uid"])
        elif event.type != "BOOKMARK":
            self._handler.object_changed(self._kind, event.object)
