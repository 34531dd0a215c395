"""Room is freed only when the pod is known not to have it."""

import asyncio
import random

import pytest

from scheduler.controller.binding import binder as module
from scheduler.controller.binding.binder import Binder, NotBoundError, PodGoneError
from scheduler.controller.concurrency import PodLocks, Slots
from scheduler.engine.configuration import Configuration
from scheduler.engine.other_schedulers.collisions import Collisions
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.errors import ApiError, NoReplyError

LOST = NoReplyError("lost", sent=True)
ACCEPTED = None


def shown(node=None, **fields):
    metadata = {"uid": "pod", "namespace": "shop", "name": "web"} | fields
    spec = {"schedulerName": "py-scheduler", "containers": []}
    return {"metadata": metadata, "spec": spec | ({"nodeName": node} if node else {})}


class Script:
    """Stands for the server, giving these answers in turn, and for a cache that is current."""

    current = True

    def __init__(self, *answers):
        self.answers, self.methods = list(answers), []

    async def send(self, method, *_):
        self.methods.append(method)
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return answer

    async def get(self, _path):
        return await self.send("GET")

    async def wait_until_current(self):
        pass


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(module, "READ_PAUSE", 0)
    monkeypatch.setattr(module, "WRITE_TIMEOUT", 0)


@pytest.fixture
def scheduler():
    scheduler = Scheduler(Configuration(), random.Random(0))
    scheduler.apply("Namespace", {"metadata": {"uid": "shop", "name": "shop"}}, 0)
    node = {"metadata": {"uid": "node", "name": "a"}, "status": {"allocatable": {"pods": "1"}}}
    scheduler.apply("Node", node, 0)
    scheduler.apply("Pod", shown(), 0)
    return scheduler


def binder_of(scheduler, script):
    collisions = Collisions(
        scheduler.cluster, scheduler.configuration, scheduler.give_way.contenders
    )
    return Binder(script, scheduler, script, PodLocks(), collisions, annotate=True)


async def outcome(scheduler, script, pauses=lambda: None):
    [placed] = scheduler.schedule_next(0)
    pauses()
    try:
        bound = await binder_of(scheduler, script).bind(placed)
    except NotBoundError:
        return "freed"
    except PodGoneError:
        return "gone"
    return "bound" if bound else "left to the watch"


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        pytest.param([ACCEPTED], "bound", id="accepted"),
        pytest.param([ApiError(403, "")], "freed", id="refused"),
        pytest.param([NoReplyError("", sent=False)], "freed", id="never sent"),
        pytest.param([LOST, ACCEPTED], "bound", id="request lost"),
        pytest.param([LOST, ApiError(409, ""), shown("a")], "bound", id="reply lost"),
        pytest.param([LOST, ApiError(403, ""), shown("a")], "bound", id="refused the second time"),
        pytest.param([*[LOST] * 9, shown()], "freed", id="outage"),
        pytest.param([ApiError(500, ""), shown()], "freed", id="failed before the write"),
        pytest.param([ApiError(500, ""), shown("a")], "bound", id="failed after the write"),
        pytest.param([ApiError(409, ""), shown("b")], "left to the watch", id="bound elsewhere"),
        pytest.param([ApiError(409, ""), shown(uid="new")], "gone", id="namesake"),
        pytest.param([ApiError(404, "")] * 2, "gone", id="deleted"),
        pytest.param([ApiError(409, ""), shown(deletionTimestamp="now")], "gone", id="lingering"),
    ],
)
async def test_the_fate_of_a_binding(scheduler, answers, expected):
    script = Script(*answers)
    assert await outcome(scheduler, script) == expected
    assert script.answers == []


@pytest.mark.parametrize(
    "doubt", [LOST, ApiError(504, ""), ApiError(500, "etcdserver: request timed out")]
)
async def test_an_unbound_pod_proves_nothing_while_its_binding_may_land(
    scheduler, monkeypatch, doubt
):
    monkeypatch.setattr(module, "WRITE_TIMEOUT", 600)
    repeats = [ApiError(503, ""), shown()] * module.MAX_REPEATS
    assert await outcome(scheduler, Script(doubt, *repeats, shown(), shown("a"))) == "bound"


async def test_a_lost_binding_is_not_sent_again_to_a_node_that_has_gone(scheduler):
    script = Script(LOST, shown())
    assert await outcome(scheduler, script, lambda: scheduler.delete("Node", "node", 0)) == "freed"
    assert script.methods == ["POST", "GET"]


async def test_the_watch_can_answer_for_a_lost_reply(scheduler):
    script = Script(LOST)
    assert (
        await outcome(scheduler, script, lambda: scheduler.apply("Pod", shown("a"), 0)) == "bound"
    )


async def test_an_overfilled_slot_count_must_fall_below_its_size():
    slots = Slots(1)
    slots.take()
    slots.take()
    waiting = asyncio.create_task(slots.wait_for_room())
    slots.give_back()
    await asyncio.sleep(0)
    assert not waiting.done()
    slots.give_back()
    await waiting


@pytest.mark.parametrize(("qps", "slots"), [(0, 96), (0.5, 1), (5, 5), (5000, 96)])
def test_a_low_rate_limit_leaves_few_bindings_waiting(qps, slots):
    scheduler = Scheduler(Configuration(client_qps=qps), random.Random(0))
    binder, taken = binder_of(scheduler, None), 0
    while binder.slots.has_room:
        binder.slots.take()
        taken += 1
    assert taken == slots
