"""What follows a collision, in virtual time. Evictions themselves are tested on a real server."""

import asyncio

import pytest

from scheduler.controller.evictions.gate import EvictionGate
from scheduler.controller.evictions.take_back import TakeBack
from scheduler.controller.monitoring.metrics import Metrics
from tests.builders import apart, obj, term
from tests.controller.virtual_time import run_in_virtual_time
from tests.engine.other_schedulers.rivals import SPREADS, Race, ours, theirs

OWNER = obj("ReplicaSet", "web", spec={"selector": {"matchLabels": {"app": "web"}}})
REFERENCE = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": True}
OWNED = {"meta": {"ownerReferences": [REFERENCE | {"uid": OWNER["metadata"]["uid"]}]}}


class Server:
    """Stands for the client, the Event recorder and the watches."""

    current = True

    def __init__(self):
        self.evicted, self.events = [], []

    async def send(self, _method, _path, eviction, **_):
        self.evicted.append(eviction["metadata"]["name"])

    def record(self, _occasion, _pod, note, **_):
        self.events.append(note)

    async def wait_until_current(self):
        await asyncio.sleep(1)


@pytest.fixture
def settle(monkeypatch):
    def run(played, collisions, later=(), after=0.5, is_from_list=False):
        server, metrics = Server(), Metrics([], "")

        async def play():
            gate = EvictionGate(server, server, metrics, dry_run=False)
            cluster = played.world.cluster
            take_back = TakeBack(played.collisions, cluster, server, gate, server, metrics)
            if later:
                asyncio.get_running_loop().call_later(after, later)
            await asyncio.gather(*(take_back.settle(each, is_from_list) for each in collisions))

        assert collisions
        run_in_virtual_time(play(), monkeypatch)
        return server

    return run


@pytest.mark.parametrize(("lands_on", "evicted"), [("b1", []), ("elsewhere", ["ours"])])
def test_a_skew_waits_for_a_binding_that_the_other_scheduler_holds_back(settle, lands_on, evicted):
    played = Race(OWNER)
    played.bind(ours(**SPREADS, **OWNED))
    played.world.apply(theirs("slow", **SPREADS))
    collisions = played.theirs_lands(theirs(on="a2", **SPREADS))
    slow = theirs("slow", on=lands_on, **SPREADS)
    assert settle(played, collisions, lambda: played.world.apply(slow), 30).evicted == evicted


def test_a_skew_costs_no_more_pods_than_it_must(settle):
    played = Race(OWNER)
    for name in "x", "y":
        played.bind(ours(name, app="web", **OWNED))
    collisions = played.theirs_lands(theirs(on="a2", **SPREADS))
    assert len(collisions) == 2
    played.theirs_lands(theirs("late", on="b1", **SPREADS))
    assert len(settle(played, collisions).evicted) == 1


def test_a_pod_that_its_controller_has_released_stays(settle):
    played = Race(OWNER)
    played.bind(ours(app="web", affinity=apart(term("db")), **OWNED))
    played.world.apply(ours(on="a1", app="debug", affinity=apart(term("db"))))
    server = settle(played, played.theirs_lands(theirs(on="a1", app="db")))
    assert server.evicted == []
    assert server.events[0].endswith("The pod stays, because its ReplicaSet has released it")


def test_a_list_blames_nobody_for_a_pod_that_was_deleted_while_no_watch_was_open(settle):
    played = Race(theirs("deleted", on="a1", cpu=2))
    played.bind(ours(cpu=2))
    collisions = played.theirs_lands(theirs(on="a1", cpu=2))
    server = settle(
        played, collisions, lambda: played.world.delete(theirs("deleted")), is_from_list=True
    )
    assert server.events == []
