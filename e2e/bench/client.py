"""A lean client. It shares the cores with what is measured, so it reads as little as it can."""

import asyncio
import ssl
import time
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from e2e.bench.settings import BenchError
from scheduler.sandbox.api import JSON, STRATEGIC_PATCH

PODS = "/api/v1/namespaces/default/pods"
CONCURRENCY = 96

_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    annotations: dict[str, str] = msgspec.field(default_factory=dict)


class _Object(msgspec.Struct):
    metadata: Metadata


class _WatchEvent(msgspec.Struct):
    type: str
    object: _Object


_decode_event = msgspec.json.Decoder(_WatchEvent).decode


class Client:
    """Tasks given to `spawn` end with the connection, and their failure is its failure."""

    def __init__(self, session, tasks):
        self._session = session
        self._tasks = tasks
        self._spawned = set()

    @classmethod
    @asynccontextmanager
    async def connect(cls, control_plane):
        trust = ssl.create_default_context(cafile=control_plane.ca_file)
        async with (
            aiohttp.ClientSession(
                control_plane.url,
                connector=aiohttp.TCPConnector(ssl=trust, limit=0),
                headers={"Authorization": f"Bearer {control_plane.token}"},
                timeout=aiohttp.ClientTimeout(),
            ) as session,
            asyncio.TaskGroup() as tasks,
        ):
            client = cls(session, tasks)
            yield client
            for task in client._spawned:
                task.cancel()

    def spawn(self, coroutine):
        task = self._tasks.create_task(coroutine)
        self._spawned.add(task)
        task.add_done_callback(self._spawned.discard)
        return task

    async def send(self, method, path, body=None, content_type=JSON):
        data = None if body is None else msgspec.json.encode(body)
        headers = {"Content-Type": content_type}
        async with self._session.request(method, path, data=data, headers=headers) as response:
            reply = await response.read()
        if not response.ok:
            raise BenchError(f"{method} {path}: {response.status} {reply.decode()}")
        return reply

    async def patch(self, path, patch):
        return await self.send("PATCH", path, patch, STRATEGIC_PATCH)

    async def wait_until_cached(self, path):
        """A ready API server may still be filling its watch cache, and answers 429 meanwhile."""
        query = {"resourceVersion": "0", "labelSelector": "matches=nothing"}
        while True:
            async with self._session.get(path, params=query) as response:
                if response.status != 429:
                    return response.raise_for_status()
            await asyncio.sleep(0.2)

    async def watch(self, path, on_event, field_selector=""):
        """From now on, call `on_event(type, metadata, time)`."""
        await self._start_watch(
            path,
            field_selector,
            _METADATA_ONLY,
            lambda event, _line, now: on_event(event.type, event.object.metadata, now),
        )

    async def watch_objects(self, path, on_event, field_selector=""):
        """From now on, call `on_event(type, object)`."""
        await self._start_watch(
            path,
            field_selector,
            JSON,
            lambda event, line, _now: on_event(event.type, msgspec.json.decode(line)["object"]),
        )

    async def _start_watch(self, path, field_selector, accept, on_line):
        now = msgspec.json.decode(await self.send("GET", f"{path}?limit=1"), type=_Object)
        version = now.metadata.resource_version
        self.spawn(self._follow(path, field_selector, version, accept, on_line))

    async def _follow(self, path, field_selector, version, accept, on_line):
        while True:
            query = {"watch": "1", "fieldSelector": field_selector, "resourceVersion": version}
            headers = {"Accept": accept}
            async with self._session.get(path, params=query, headers=headers) as response:
                response.raise_for_status()
                rest = b""
                async for data in response.content.iter_any():
                    now = time.monotonic()
                    *lines, rest = (rest + data).split(b"\n")
                    for line in lines:
                        event = _decode_event(line)
                        if event.type == "ERROR":
                            raise BenchError(f"the watch on {path} failed: {line.decode()}")
                        version = event.object.metadata.resource_version
                        on_line(event, line, now)


async def concurrently(function, items, width=CONCURRENCY):
    items = iter(items)

    async def work():
        for item in items:
            await function(item)

    await asyncio.gather(*(work() for _ in range(width)))


async def paced(items, per_second):
    """Yield on a fixed timetable, which a slow reply does not shift."""
    start = time.monotonic()
    for index, item in enumerate(items):
        await asyncio.sleep(start + index / per_second - time.monotonic())
        yield item
