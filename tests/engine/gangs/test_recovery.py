"""Gangs whose Bindings were cut short: they are finished first, or give back their devices."""

import pytest

from scheduler.engine.cycle.schedule_result import Placed
from scheduler.engine.gangs.recovery import LONGEST_HEAD_START, MOST_RETRIES_IN_PLACE
from tests.builders import World, node, pod
from tests.devices import objects as o
from tests.engine.gangs.builders import gang, lone, member, pod_group, take_turns


def half_bound(name, size, bound, **fields):
    members = (member(name, n, "a" if n < bound else None, **fields) for n in range(size))
    return [pod_group(name, size), *members]


@pytest.mark.parametrize("priority", [0, 9])
def test_a_new_leader_finishes_a_half_bound_gang_before_any_other_pod(priority):
    objects = *lone(20, priority=priority, preemptionPolicy="Never"), *half_bound("job", 150, 4)
    world = World(node("a", cpu=150, pods=200), *objects)
    assert sorted(take_turns(world)) == sorted(f"job-{n}" for n in range(4, 150))


def test_a_half_bound_gang_goes_before_a_gang_that_has_not_started():
    world = World(node("a", cpu=3), *gang("new", 2), *half_bound("job", 3, 1))
    assert set(world.place()) == {"job-1", "job-2"}


def test_of_two_half_bound_gangs_the_more_important_goes_first():
    never = {"preemptionPolicy": "Never"}
    gangs = (half_bound(f"p{n}", 2, 1, priority=n, **never) for n in (1, 2, 0))
    world = World(node("a", cpu=5), *lone(2), *(each for objects in gangs for each in objects))
    assert take_turns(world) == ["p2-1", "p1-1"]


@pytest.mark.parametrize("members", [slice(None), slice(-1)], ids=["no room", "a member is gone"])
def test_a_half_bound_gang_that_cannot_be_finished_blocks_nobody(members):
    world = World(node("a", cpu=2), *half_bound("job", 4, 1)[members], *lone(1))
    assert take_turns(world, 0.5) == ["lone-0"]


def test_the_head_start_has_a_limit():
    world = World(node("a", cpu=200, pods=200), *half_bound("job", 150, 1), *lone(1))
    placed = take_turns(world, LONGEST_HEAD_START / 2)
    assert (len(placed), placed[0]) == (150, "lone-0")


def fail_binding(world, name):
    world.scheduler.forget(f"default/{name}", world.now)


def test_a_member_whose_binding_fails_keeps_its_room():
    world = World(node("a", cpu=2), *gang("job", 2))
    world.run()
    world.apply(*lone(1))
    fail_binding(world, "job-1")
    assert 'held for group "default/job"' in world.run()["lone-0"].message
    world.now += 1
    assert world.place() == {"job-1": "a"}


def test_a_member_whose_bindings_keep_failing_gives_up_its_room():
    world = World(node("a", cpu=2), *gang("job", 2))
    world.run()
    world.apply(*lone(1))
    for _ in range(MOST_RETRIES_IN_PLACE):
        fail_binding(world, "job-1")
        assert not world.place()
        world.now += 10
        assert world.place() == {"job-1": "a"}
    fail_binding(world, "job-1")
    assert world.place() == {"lone-0": "a"}


def test_no_room_is_kept_for_a_member_past_the_minimum():
    world = World(node("a", cpu=2), *gang("job", 1), member("job", 1))
    world.run()
    world.apply(*lone(1))
    fail_binding(world, "job-1")
    assert world.place() == {"lone-0": "a"}


def test_a_member_that_loses_its_place_to_another_scheduler_goes_before_other_pods():
    world = World(node("a", cpu=2), *gang("job", 2))
    assert len(world.place()) == 2
    world.apply(pod("theirs", "a", cpu=1), node("b", cpu=1), *lone(1))
    world.scheduler.decide_again("default/job-1", world.now)
    assert take_turns(world, 0.01) == ["job-1"]


def holding(claim, device, *users):
    return o.resource_claim(claim, status=o.allocated("a", device, reserved_for=users))


def after_a_crash(*objects, cpu=2):
    """Two members, on the only node there is, each with its claim allocated."""
    members = (member("job", n, resourceClaims=o.uses(f"c{n}")) for n in range(2))
    claims = (holding(f"c{n}", f"gpu-{n}", f"job-{n}") for n in range(2))
    devices = o.device_class(), o.device_slice("a", o.gpus(4))
    return World(node("a", cpu=cpu), *devices, *claims, *members, *objects)


def released(world):
    return sorted(each.release.claim.name for each in world.run().values() if each.release)


@pytest.mark.parametrize(
    "objects",
    [
        [pod_group("job", 3)],
        [],
        [pod_group("job", 2), pod("theirs", "a", cpu=1)],
        [pod_group("job", 3), member("job", 2, nodeSelector={"no": "such"})],
    ],
    ids=["a member is gone", "its PodGroup is gone", "the room is taken", "a member fits nowhere"],
)
def test_a_gang_that_can_no_longer_start_gives_back_its_devices(objects):
    assert released(after_a_crash(*objects)) == ["c0", "c1"]


def test_a_gang_that_can_start_uses_its_allocations():
    results = after_a_crash(pod_group("job", 2)).run().values()
    assert [type(each) for each in results] == [Placed, Placed]


def test_a_gang_that_preempts_keeps_its_devices():
    assert released(after_a_crash(pod_group("job", 2), pod("low", "a", cpu=1, priority=-1))) == []


@pytest.mark.parametrize(("other", "claims"), [("job-1", ["c0", "c1"]), ("running", ["c1"])])
def test_a_shared_claim_is_given_back_only_if_all_its_pods_wait(other, claims):
    shared = holding("c0", "gpu-0", "job-0", other)
    assert released(after_a_crash(pod_group("job", 3), shared)) == claims


def test_a_member_gives_back_one_claim_after_the_other():
    both = member("job", 0, resourceClaims=o.uses("c0", "c2"))
    world = after_a_crash(pod_group("job", 3), holding("c2", "gpu-2", "job-0"), both)
    assert released(world) == ["c0", "c1"]
    world.apply(o.resource_claim("c0"), o.resource_claim("c1"))
    world.now += 1
    assert released(world) == ["c2"]
