from datetime import UTC, datetime
from itertools import count

import pytest

from scheduler.engine.cycle.schedule_result import GIVES_WAY, Placed
from scheduler.model.selectors import HOSTNAME
from tests.builders import (
    TERMINATING,
    World,
    claim,
    mounts,
    near,
    node,
    pod,
    storage_class,
    term,
    volume,
)
from tests.devices.objects import (
    attribute,
    device_class,
    device_slice,
    gpus,
    request,
    resource_claim,
    uses,
)
from tests.engine.gangs.annotated import members
from tests.engine.gangs.builders import lone, take_turns
from tests.engine.other_schedulers.rivals import CLASHING, HARMLESS, cluster, ours, refused, theirs


def gives_way(result):
    return not isinstance(result, Placed) and result.reason == GIVES_WAY


def contested():
    world = cluster(theirs(cpu=3), ours(cpu=3))
    assert gives_way(world.run()["ours"])
    return world


@pytest.mark.parametrize("pair", [pair for pair, _ in CLASHING.values()], ids=CLASHING)
def test_a_pod_lets_its_contender_land_and_is_then_decided_again(pair):
    world = cluster(*pair.objects, theirs(only=pair.their_node, **pair.theirs), ours(**pair.ours))
    assert gives_way(world.run()["ours"])
    assert not world.run()
    world.now += 0.5
    world.apply(theirs(on=pair.their_node, **pair.theirs))
    result = world.run()["ours"]
    assert getattr(result, "node", None) != "a1"
    assert (result.gave_way.to, result.gave_way.seconds) == ("default/theirs", 0.5)
    assert (result.attempts, result.first_attempt_at) == (1, world.now - 0.5)


@pytest.mark.parametrize("pair", HARMLESS.values(), ids=HARMLESS)
def test_a_pod_that_nothing_contests_does_not_wait(pair):
    world = cluster(*pair.objects, theirs(only=pair.their_node, **pair.theirs), ours(**pair.ours))
    result = world.run()["ours"]
    assert (result.node, result.gave_way) == ("a1", None)


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({}, True),
        ({"status": refused("SchedulingGated")}, True),
        ({"schedulingGates": [{"name": "quota"}]}, False),
        ({"status": refused("Unschedulable")}, False),
        ({"status": refused("SchedulerError")}, False),
        ({"meta": TERMINATING}, False),
        ({"cpu": 5}, False),
    ],
)
def test_only_a_pod_that_is_about_to_be_placed_counts(fields, counts):
    world = cluster(theirs(**{"cpu": 3} | fields), ours(cpu=3))
    assert gives_way(world.run()["ours"]) == counts


@pytest.mark.parametrize(
    "closed", [{"taints": [{"key": "pool", "effect": "NoSchedule"}]}, {"unschedulable": True}]
)
def test_a_node_that_is_closed_to_the_other_pod_is_not_contested(closed):
    tolerant = pod(cpu=3, tolerations=[{"operator": "Exists"}])
    assert World(node("a", cpu=4, **closed), theirs(cpu=3), tolerant).place() == {"subject": "a"}


@pytest.mark.parametrize(("others", "waits"), [(2, False), (3, True)])
def test_small_contenders_add_up(others, waits):
    world = cluster(*(theirs(str(n), cpu=1) for n in range(others)), ours(cpu=2))
    assert gives_way(world.run()["ours"]) == waits


def test_the_other_scheduler_does_not_see_our_assumed_pods():
    world = cluster(ours("first", cpu=3))
    assert world.place() == {"first": "a1"}
    world.apply(theirs(cpu=3, only="a1"), pod(cpu=1, nodeSelector={HOSTNAME: "a1"}))
    assert gives_way(world.run()["subject"])


@pytest.mark.parametrize(
    ("model", "waits"), [("a100", True), ("h100", False)], ids=["our device", "other devices"]
)
def test_a_claim_contests_only_the_devices_that_it_selects(model, waits):
    world = cluster(
        device_class(),
        device_slice("a1", gpus(1, model="a100")),
        resource_claim("ours"),
        resource_claim("theirs", request(where=f"{attribute('model')} == '{model}'")),
        theirs(resourceClaims=uses("theirs")),
        ours(resourceClaims=uses("ours")),
    )
    assert gives_way(world.run()["ours"]) == waits


@pytest.mark.parametrize(
    "answer",
    [
        lambda world: world.delete(theirs()),
        lambda world: world.apply(theirs(cpu=3, status=refused("Unschedulable"))),
        lambda world: world.apply(theirs(cpu=3, on="b1")),
        lambda world: world.scheduler.retain("Pod", {"default/ours"}, world.now),
    ],
    ids=["deleted", "refused", "placed elsewhere", "missing from a list"],
)
def test_the_wait_ends_as_soon_as_the_other_pod_is_answered(answer):
    answer(world := contested())
    assert world.place() == {"ours": "a1"}
    assert not len(world.scheduler.nominations)


def test_a_dead_scheduler_s_pod_counts_for_five_seconds_whatever_updates_it_gets():
    world = cluster(theirs(cpu=3))
    world.now += 4
    world.apply(ours(cpu=3))
    assert gives_way(world.run()["ours"])
    assert world.scheduler.next_wakeup() == world.now + 1
    world.now += 1
    assert world.place() == {"ours": "a1"}
    world.apply(theirs(cpu=3, app="relabelled"), ours("next", to="a2", cpu=3))
    assert world.place() == {"next": "a2"}


@pytest.mark.parametrize(("age", "waits"), [(1, True), (7, False)])
def test_a_pod_that_is_old_when_it_is_listed_does_not_count(age, waits):
    created = datetime.fromtimestamp(World().now - age, UTC).isoformat()
    world = cluster(theirs(cpu=3, meta={"creationTimestamp": created}), ours(cpu=3))
    world.scheduler.retain("Pod", {"default/theirs", "default/ours"}, world.now)
    assert gives_way(world.run()["ours"]) == waits


def test_a_steady_stream_of_other_pods_holds_ours_up_for_five_seconds_at_most():
    world = cluster(theirs("0", cpu=3), ours(cpu=3))
    for number in count():
        if isinstance(result := world.run()["ours"], Placed):
            break
        world.now += 0.05
        world.apply(theirs(str(number + 1), cpu=3))
        world.delete(theirs(str(number)))
    assert 4 <= result.gave_way.seconds <= 5


def test_a_waiting_pod_keeps_its_room_from_our_later_pods():
    world = World(node("a", cpu=4), theirs(cpu=2), pod("big", cpu=4), pod("small", cpu=1))
    assert not world.place()
    world.delete(theirs())
    assert world.place() == {"big": "a"}


def test_a_waiting_pod_satisfies_no_affinity():
    follower = pod("follower", affinity=near(term("web")))
    world = cluster(theirs(cpu=3, only="a1"), ours(app="web", cpu=3), follower)
    assert not world.place()


def test_a_gang_gives_way_as_a_whole_and_is_decided_again():
    world = cluster(theirs(cpu=3, only="a1"), *members(4, cpu=2))
    results = world.run()
    assert [gives_way(each) for each in results.values()] == [True] * 4
    assert not world.cluster.assumed
    world.apply(theirs(cpu=3, on="a1"))
    nodes = world.place()
    assert len(nodes) == 4
    assert "a1" not in nodes.values()


def test_a_preemptor_keeps_its_nomination_while_it_gives_way():
    world = World(node("a", cpu=4), victim := pod("victim", "a", cpu=4), pod(cpu=4, priority=1))
    assert world.run()["subject"].nominated_node == "a"
    world.delete(victim)
    world.apply(theirs(cpu=1))
    assert gives_way(world.run()["subject"])
    world.delete(theirs())
    assert world.run()["subject"].summary == "a was nominated by preemption"


def test_deleting_a_waiting_pod_leaves_nothing_behind():
    world = contested()
    world.delete(ours(), theirs())
    assert not len(world.scheduler.nominations)
    assert world.scheduler.next_wakeup() is None


@pytest.mark.parametrize(("cpu", "waits"), [("1m", False), ("2m", True)])
def test_thousands_of_replicas_are_compared_as_one(cpu, waits):
    replicas = (theirs(str(n), cpu=cpu) for n in range(3000))
    world = World(node("a1", cpu=4, pods=5000), *replicas, ours(cpu=1))
    assert gives_way(world.run()["ours"]) == waits


def test_a_waiting_pod_keeps_its_device_from_our_later_pods():
    world = cluster(
        device_class(),
        device_slice("a1", gpus(1)),
        *map(resource_claim, ("first", "later")),
        theirs(cpu=4),
        ours("first", cpu=1, resourceClaims=uses("first")),
        ours("later", resourceClaims=uses("later")),
    )
    assert not world.place()
    world.delete(theirs())
    assert world.place() == {"first": "a1"}


def test_a_waiting_pod_keeps_its_volume_from_our_later_pods():
    world = cluster(
        storage_class("local"),
        volume("only", storageClassName="local"),
        *(claim(name, storageClassName="local") for name in ("first", "later")),
        theirs(cpu=4),
        ours("first", cpu=1, volumes=mounts("first")),
        ours("later", volumes=mounts("later")),
    )
    assert not world.place()
    world.delete(theirs())
    assert world.place() == {"first": "a1"}


def test_a_gang_that_gave_way_keeps_its_room_while_its_next_search_pauses():
    world = World(node("a", cpu=40), theirs(cpu=1), *members(40, cpu=1))
    assert not world.place()
    world.apply(*lone(3))
    world.delete(theirs())
    placed = []
    for _ in range(100):
        placed += take_turns(world, 0.01)
        world.now += 10
    assert len([name for name in placed if "lone" not in name]) == 40
