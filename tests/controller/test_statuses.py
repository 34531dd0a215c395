import asyncio

import pytest
from msgspec.structs import replace

from scheduler.controller.binding import statuses as module
from scheduler.controller.binding.statuses import Statuses
from scheduler.controller.concurrency import PodLocks
from scheduler.kube.errors import ApiError
from scheduler.kube.writes import NotScheduled
from scheduler.model.pod import Condition, Pod
from tests.kube.support import running

POD = Pod("uid", "shop", "web")
SHOWING_FULL = replace(POD, condition=Condition("False", "Unschedulable", "full", 0))
FULL, TAINTED = (NotScheduled("Unschedulable", message, 0) for message in ("full", "tainted"))


class Server:
    def __init__(self):
        self.patches, self.failures = [], []
        self.answering = asyncio.Event()
        self.answering.set()

    async def send(self, _method, _path, body, _content_type):
        assert body["metadata"] == {"uid": "uid"}
        self.patches.append(body["status"])
        await self.answering.wait()
        if self.failures:
            raise self.failures.pop()

    async def messages(self):
        for _ in range(200):
            await asyncio.sleep(0)
        return [patch["conditions"][0]["message"] for patch in self.patches]


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def locks():
    return PodLocks()


@pytest.fixture
def statuses(server, locks, monkeypatch):
    monkeypatch.setattr(module, "FIRST_PAUSE", 0)
    return Statuses(server, locks)


async def test_nothing_is_written_unless_it_changes(server, statuses):
    async with running(statuses.run()):
        statuses.report(SHOWING_FULL, FULL, "")
        assert await server.messages() == []


async def test_a_change_back_is_written_though_the_cache_never_showed_the_first(server, statuses):
    async with running(statuses.run()):
        statuses.report(SHOWING_FULL, TAINTED, None)
        await server.messages()
        statuses.report(SHOWING_FULL, FULL, None)
        assert await server.messages() == ["tainted", "full"]


async def test_writes_for_a_pod_are_serial_and_only_the_latest_waits(server, statuses):
    server.answering.clear()
    async with running(statuses.run()):
        for message in "first", "skipped", "last":
            statuses.report(POD, NotScheduled("Unschedulable", message, 0), None)
            assert await server.messages() == ["first"]
        server.answering.set()
        assert await server.messages() == ["first", "last"]


async def test_a_status_is_retried_until_it_is_written_unless_its_pod_is_gone(server, statuses):
    async with running(statuses.run()):
        server.failures = [ApiError(status, "") for status in (403, 422, 500)]
        statuses.report(POD, FULL, None)
        assert await server.messages() == ["full"] * 4
        server.failures = [ApiError(404, "")]
        statuses.report(POD, TAINTED, None)
        assert (await server.messages())[4:] == ["tainted"]


async def test_a_cancelled_status_does_not_follow_the_binding(server, statuses, locks):
    async with running(statuses.run()):
        async with locks.of(POD):
            statuses.report(POD, FULL, None)
            await server.messages()
            statuses.cancel(POD.uid)
        assert await server.messages() == []


async def test_losing_a_nomination_does_not_lose_the_condition(server, statuses):
    statuses.report(POD, FULL, "node")
    statuses.report(POD, None, "")
    async with running(statuses.run()):
        assert await server.messages() == ["full"]
    assert server.patches[0]["nominatedNodeName"] is None
