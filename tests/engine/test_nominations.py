"""What becomes of a nomination when its plan falls through, or when it is not our own."""

import pytest

from tests.builders import TERMINATING, World, node, pod
from tests.engine.preemptors import PREEMPTED, budget, running, urgent

EVICTED = pod("x", "a", cpu=4, meta=TERMINATING, status=PREEMPTED)


def nominee(on, name="subject", **spec):
    return urgent(name, cpu=4, status={"nominatedNodeName": on}, **spec)


def evictions(world):
    return {name: [pod.name for pod in each.evictions] for name, each in world.run().items()}


@pytest.fixture
def world():
    """The subject has evicted x from node a. Evicting y from b would have cost more."""
    world = World(node("a"), node("b"), running("x", "a", 4), running("y", "b", 4, 1))
    world.apply(urgent(cpu=4))
    assert evictions(world) == {"subject": ["x"]}
    world.scheduler.nominations.eviction_accepted("default/x")
    world.apply(nominee("a"), EVICTED)
    assert evictions(world) == {}
    return world


def test_the_nominated_node_is_deleted(world):
    world.delete(node("a"))
    assert evictions(world) == {"subject": ["y"]}


def test_the_nominated_node_is_cordoned(world):
    world.apply(node("a", unschedulable=True))
    assert evictions(world) == {"subject": ["y"]}


def test_a_pod_of_higher_priority_takes_the_room(world):
    world.apply(running("usurper", "a", 1, 200))
    world.delete(EVICTED)
    assert evictions(world) == {"subject": ["y"]}


@pytest.mark.parametrize("subject", [nominee("a"), urgent(cpu=4)], ids=["after", "before"])
def test_etcd_is_restored_to_around_the_nomination(world, subject):
    world.apply(subject, running("x", "a", 4))
    assert evictions(world) == {"subject": ["x"]}


def test_a_failed_eviction_is_tried_again_for_the_pod_that_displaced_its_preemptor():
    world = World(node("a"), running("x", "a", 4), urgent("first", 4))
    assert evictions(world) == {"first": ["x"]}
    world.apply(urgent("second", 4, priority=200))
    assert evictions(world) == {"second": [], "first": []}
    world.scheduler.eviction_failed("default/x", world.now)
    world.now += 1
    assert evictions(world) == {"second": ["x"]}


def test_the_echo_of_an_older_nomination_does_not_bring_it_back():
    world = World(node("a"), node("b"), running("x", "a", 4), running("y", "b", 4, 1))
    world.apply(urgent(cpu=4))
    world.run()
    world.apply(node("a", unschedulable=True))
    assert evictions(world) == {"subject": ["y"]}
    world.apply(nominee("a"))
    assert world.scheduler.nominations.node_of("default/subject") == "b"


@pytest.mark.parametrize(
    ("on_its_node", "victim"),
    [
        pytest.param([running("x", "a", 4)], "x", id="though a younger victim is elsewhere"),
        pytest.param([running("x", "a", 4, 1)], "y", id="not for a more important victim"),
        pytest.param([running("x", "a", 4), budget("x", 0)], "y", id="not against a budget"),
    ],
)
def test_a_nomination_that_is_found_is_honoured(on_its_node, victim):
    world = World(node("a"), node("b"), *on_its_node, running("y", "b", 4, day=2), nominee("a"))
    assert evictions(world) == {"subject": [victim]}


class TestAnotherSchedulersNominee:
    theirs = nominee("a", "theirs", schedulerName="default-scheduler")

    def test_holds_its_room_until_it_goes(self):
        world = World(node("a"), self.theirs, pod(cpu=1))
        assert world.place() == {}
        world.scheduler.retain("Pod", {"default/subject"}, world.now)
        assert world.place() == {"subject": "a"}

    def test_is_never_written_to(self):
        world = World(node("a"), running("x", "a", 4), self.theirs, urgent(priority=200))
        [result] = world.run().values()
        assert (result.nominated_node, result.displaced) == ("a", ())
