import asyncio
from contextlib import asynccontextmanager
from copy import deepcopy
from random import Random

import pytest

from scheduler.model.storage import SELECTED_NODE
from tests import builders as b
from tests.controller.leader import Leader
from tests.controller.model_server import ModelServer
from tests.controller.virtual_time import run_in_virtual_time

RUNNING = [b.pod("victim", "a", cpu=4)]
TERMINATING = [b.pod("victim", "a", cpu=4, meta=b.TERMINATING)]
# Nobody provisions its volume, so it stays assumed and is never bound.
IN_PRE_BIND = [
    b.storage_class(provisioner="disk.example"),
    b.claim("data", meta={"annotations": {SELECTED_NODE: "a"}}),
    b.pod("victim", cpu=4, volumes=b.mounts("data")),
]


@asynccontextmanager
async def leading(cpu, release="1.34"):
    server = ModelServer(Random(0))
    server.put(b.namespace("default"))
    server.put(b.node("a", cpu=cpu))
    async with asyncio.TaskGroup() as tasks:
        leader = Leader(server, tasks, release)
        yield server, leader
        await leader.stop(gracefully=False)


async def create(server, leader, *objects, then_wait=2):
    for each in objects:
        server.put(deepcopy(each))
    leader.watch()
    await asyncio.sleep(then_wait)


@pytest.mark.parametrize(
    ("release", "victim", "is_deleted", "has_event"),
    [
        ("1.34", TERMINATING, True, True),
        ("1.35", TERMINATING, False, False),
        ("1.35", IN_PRE_BIND, True, True),
        ("1.36", IN_PRE_BIND, False, True),
        ("1.37", RUNNING, True, True),
    ],
)
def test_which_victims_are_deleted(monkeypatch, release, victim, is_deleted, has_event):
    async def preempt():
        async with leading(4, release) as (server, leader):
            await create(server, leader, *victim)
            server.requests.clear()
            await create(server, leader, b.pod(cpu=4, priority=1))
            methods = [method for method, name in server.requests if name == "victim"]
            assert (methods == ["PATCH", "DELETE"]) if is_deleted else ("DELETE" not in methods)
            assert leader.events.count(("Preempted", "victim")) == has_event
            # The eviction counts as done: the preemptor waits for it, or has its node already.
            is_waiting = leader.scheduler.nominations.evicted() == ["default/victim"]
            assert is_waiting or ("Scheduled", "subject") in leader.events

    run_in_virtual_time(preempt(), monkeypatch)


def test_a_list_looks_up_the_eviction_of_members_that_are_not_assumed_yet(monkeypatch):
    gang = {"group": "job", "group-size": "40"}

    async def relist():
        async with leading(40) as (server, leader):
            leader.loop.cancel()  # The test gives the turns, to stop in the middle of the gang.
            members = (b.pod(f"member-{number}", cpu=1, ours=gang) for number in range(40))
            await create(server, leader, *members, then_wait=0)
            scheduler = leader.scheduler
            while not scheduler.take_turn(0, stopwatch=lambda: 0):
                pass
            await create(server, leader, b.pod(cpu=40, priority=1), then_wait=0)
            [result] = scheduler.attempt(scheduler.queue.entries["default/subject"], 0)
            assert len(scheduler.cluster.pods) < len(result.evictions) == 40
            for victim in result.evictions:
                scheduler.nominations.eviction_accepted(victim.uid)
            leader.writer.objects_listed("Pod", server.objects)
            await asyncio.sleep(5)
            assert sorted(server.requests) == sorted(("GET", p.name) for p in result.evictions)

    run_in_virtual_time(relist(), monkeypatch)
