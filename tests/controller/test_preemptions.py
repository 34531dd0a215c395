import asyncio
from unittest.mock import AsyncMock, Mock

import pytest

from scheduler.controller.evictions.gate import EvictionGate
from scheduler.controller.evictions.preemptions import Preemptions
from scheduler.controller.writer import Writer
from tests.builders import TERMINATING, World, node, pod
from tests.engine.gangs.test_gangs import members

WRITES = ["PATCH", "DELETE"]


@pytest.mark.parametrize(
    ("release", "meta", "in_pre_bind", "methods", "events"),
    [
        ("1.34", TERMINATING, False, WRITES, 1),
        ("1.35", TERMINATING, False, [], 0),
        ("1.35", {}, True, WRITES, 1),
        ("1.36", {}, True, [], 1),
        ("1.37", {}, False, WRITES, 1),
    ],
)
def test_which_victims_are_deleted(release, meta, in_pre_bind, methods, events):
    victim = pod("victim", "a", cpu=4, meta=meta)
    world = World(node("a"), victim, pod(cpu=4, priority=1), release=release)
    result = world.run()["subject"]
    client, recorder = AsyncMock(), Mock()
    gate = EvictionGate(client, recorder, Mock(), dry_run=False)
    preemptions = Preemptions(client, gate, world.scheduler, asyncio.Event(), lambda _: in_pre_bind)
    asyncio.run(preemptions.evict(*result.evictions, result.pod))
    assert [call.args[0] for call in client.send.call_args_list] == methods
    assert recorder.record.call_count == events
    assert world.scheduler.nominations.evicted() == ["default/victim"]


def test_a_list_looks_up_the_eviction_of_members_that_are_not_assumed_yet():
    world, tasks = World(node("a", cpu=40), *members(40, cpu=1)), Mock()
    scheduler = world.scheduler
    while not scheduler.take_turn(world.now, stopwatch=lambda: 0):
        pass
    world.apply(pod(cpu=40, priority=1))
    [result] = scheduler.attempt(scheduler.queue.entries["default/subject"], world.now)
    assert len(scheduler.cluster.pods) < len(result.evictions) == 40
    for victim in result.evictions:
        scheduler.nominations.eviction_accepted(victim.uid)
    tasks.create_task.side_effect = lambda work: work.close() or Mock()
    writer = Writer(
        Mock(), Mock(), Mock(), scheduler, Mock(), Mock(), tasks, Mock(), annotate=False
    )
    writer.objects_listed("Pod", scheduler.queue.entries.keys())
    assert tasks.create_task.call_count == 40
