"""Queue order, holds and a rule's own books."""

import math
from collections import Counter
from random import Random

import pytest

from scheduler import Change
from scheduler.cache.view import View
from scheduler.engine.queueing.queued_pod import rank_of
from scheduler.model.pod import parse_pod
from tests.builders import node, pod
from tests.custom.support import group, world_with


class ByKey:
    def sort_key(self, pod):
        return float(key) if (key := pod.annotations.get("key")) else None


def keyed(name, key, **fields):
    return pod(name, cpu=1, meta={"annotations": {"key": key}}, **fields)


def test_pods_go_by_priority_then_by_key_then_by_arrival():
    pods = [keyed("none", ""), keyed("bad", "soon"), keyed("late", "9"), keyed("tie", "9")]
    pods += [keyed("early", "-1.5"), keyed("vip", "99", priority=1)]
    world = world_with(ByKey, node("a", cpu=8), *pods)
    assert [*world.place()] == ["vip", "early", "late", "tie", "none", "bad"]
    ((step, fault),) = world.heard.faults
    assert (step, fault.partition(":")[0]) == ("sort_key", "ValueError")


def test_a_rank_sorts_as_the_pair_does():
    keys = [-math.inf, -1e300, -1, -5e-324, 0, 5e-324, 1.8e9, 1.8e9 + 1e-6, 1e300, None]
    ranks = [rank_of(priority, key) for priority in (2**31, 1, 0, -1) for key in keys]
    assert ranks == sorted(set(ranks))


def test_a_changed_key_moves_a_queued_pod():
    world = world_with(ByKey, node("a", cpu=1), keyed("first", "1"), keyed("second", "2"))
    world.apply(keyed("second", "0"))
    assert [*world.place()] == ["second"]


def test_freed_room_goes_to_the_lowest_key_though_it_is_backing_off():
    blocker = pod("blocker", on="a", cpu=1)
    world = world_with(ByKey, node("a", cpu=1), blocker, keyed("late", "2"))
    world.run()
    world.now += 60
    world.apply(keyed("early", "1"))
    world.run()
    world.delete(blocker)
    assert [*world.place()] == ["early"]


class AfterTheDatabase:
    def hold(self, pod, view):
        if pod.labels.get("app") == "web" and not view.count_pods({"app": "db"}).any():
            return "the database is not placed yet."
        return None


def test_a_held_pod_says_why_preempts_nothing_and_goes_on_when_the_hold_ends():
    world = world_with(AfterTheDatabase, node("a", cpu=1), pod("low", on="a", cpu=1))
    world.apply(pod(app="web", cpu=1, priority=9))
    held = world.run()["subject"]
    assert held.message == "0/1 nodes are available: the database is not placed yet."
    assert (held.reason, held.victims) == ("Unschedulable", ())
    assert world.scheduler.queue.unschedulable_counts() == {("AfterTheDatabase", "py-scheduler"): 1}

    database = pod("db", on="a", app="db")
    world.apply(database)
    assert [victim.name for victim in world.run()["subject"].victims] == ["low"]
    world.delete(database)
    assert world.run()["subject"].nominated_node == ""


@pytest.mark.parametrize("room_is_held", [False, True])
def test_a_held_group_neither_preempts_nor_holds_room(room_is_held):
    ours = group("g", 2) | ({"hold-room-after": "0s"} if room_is_held else {})
    world = world_with(AfterTheDatabase, node("a", cpu=2), pod("low", on="a", cpu=2))
    world.apply(*(pod(f"m{i}", app="web", cpu=1, priority=9, ours=ours) for i in range(2)))
    results = world.run().values()
    assert [(each.victims, each.nominated_node) for each in results] == [((), "")] * 2
    assert all("the database is not placed yet" in each.message for each in results)


def test_retry_on_narrows_what_wakes_a_held_pod():
    class Never:
        retry_on = Change.NODE_LABELS

        def hold(self, pod, view):
            return "not now"

    world = world_with(Never, node("a"), pod())
    world.run()
    world.apply(pod("other", on="a"))
    assert not world.run()
    world.apply(node("a", "x"))
    assert [*world.run()] == ["subject"]


class Seats:
    def __init__(self, seats=math.inf):
        self.seats, self.taken, self.calls = seats, {}, Counter()

    def reserve(self, pod, node_name):
        assert pod.name not in self.taken
        self.taken[pod.name] = node_name
        self.calls["reserve"] += 1

    def unreserve(self, pod, node_name):
        assert self.taken.pop(pod.name) == node_name

    def hold(self, pod, view):
        return "no seat is free" if len(self.taken) >= self.seats else None


def test_books_open_at_the_decision_and_close_when_the_binding_fails_or_the_pod_ends():
    seats = Seats()
    world = world_with(seats, node("a"), pod("old", on="a", schedulerName="other"), pod())
    assert seats.taken == {"old": "a"}
    uid = world.run()["subject"].pod.uid
    assert seats.taken == {"old": "a", "subject": "a"}
    world.scheduler.forget(uid, world.now)
    assert seats.taken == {"old": "a"}
    world.now += 60
    world.run()
    world.apply(pod(on="a"), pod("old", on="a", status={"phase": "Succeeded"}))
    assert (seats.taken, seats.calls["reserve"]) == ({"subject": "a"}, 3)


@pytest.mark.parametrize(("size", "placed"), [(3, 3), (4, 0)])
def test_a_group_is_judged_with_its_earlier_members_in_the_books(size, placed):
    seats = Seats(3)
    members = [pod(f"m{i}", ours=group("g", size)) for i in range(size)]
    world = world_with(seats, node("a"), node("b"), *members)
    assert len(world.place()) == placed
    world.rule.tracker.settle()
    assert (len(seats.taken), world.heard.faults) == (placed, [])


def test_a_placed_pod_is_judged_without_its_own_seat_and_a_second_cluster_has_its_own_books():
    seats = Seats(1)
    world = world_with(seats, node("a"), pod("old", on="a"))
    other = world_with(seats, node("a"))
    old = parse_pod(pod("old"))
    for _ in range(2):
        assert world.scheduler.framework.filter(old, View(world.cluster).without([old])).feasible
        assert (world.feasible(pod()), other.feasible(pod())) == ([], ["a"])
    assert world.heard.faults == other.heard.faults == []


@pytest.mark.parametrize("seed", range(5))
def test_books_equal_the_cache_after_any_events(seed):
    rng, seats = Random(seed), Seats(6)
    world = world_with(seats, node("a"), node("b"))
    for _ in range(150):
        number = rng.randrange(12)
        ours = group(f"g{number // 3}", 3) if number < 6 else None
        fields = {"cpu": rng.choice([1, 2]), "priority": number // 6, "ours": ours}
        subject = pod(f"p{number}", on=rng.choice([None, None, "a", "b"]), **fields)
        rng.choice([world.apply, world.apply, world.delete])(subject)
        world.now += 5
        for each in world.run().values():
            if rng.random() < 0.3:
                world.scheduler.forget(each.pod.uid, world.now)
        world.rule.tracker.settle()
        assert seats.taken == {each.name: each.node_name for each in world.cluster.pods.values()}
    assert world.heard.faults == []


def test_a_pod_that_cannot_be_booked_is_not_placed():
    class Torn(Seats):
        def reserve(self, pod, node_name):
            raise OSError("full")

    world = world_with(Torn, node("a"), pod())
    assert not world.place()
    assert not world.cluster.pods
    assert [step for step, _ in world.heard.faults] == ["reserve"]
