"""Preemption, nominations and holds for pods that need devices or volumes."""

import pytest

from tests import builders as b
from tests.builders import node, pod
from tests.devices import objects as d
from tests.engine.gangs.builders import Stage, member, pod_group
from tests.engine.gangs.claims import Gpus, MatchedGpus, Shares, Volumes

HOLD = {"hold-room-after": "10m"}
DEVICES = [Gpus, MatchedGpus, Shares]
of_each_kind = pytest.mark.parametrize("kind", [*DEVICES, Volumes])


def staged(*objects):
    return Stage(*objects, release="1.36")


def full_nodes(kind, names, count):
    """Pods of priority 0 fill their cpu, and all that they supply is free."""
    for name in names:
        yield from (node(name, cpu=4), *kind.supply(name, count))
        yield from (pod(f"low-{name}{n}", name, cpu=1) for n in range(4))


def lone(kind, name, count, **fields):
    claims, spec = kind.ask(name, count)
    return [*claims, pod(name, **spec, **fields)]


def gang(kind, name, size, count, asks=None, **fields):
    yield pod_group(name, size, ours=asks)
    for index in range(size):
        claims, spec = kind.ask(f"{name}-{index}", count)
        yield from (*claims, member(name, index, **spec, **fields))


@of_each_kind
def test_each_member_preempts_where_earlier_members_have_left_it_enough(kind):
    stage = staged(*full_nodes(kind, "abc", 8), *gang(kind, "job", 3, 8, priority=1)).settle()
    assert (sorted(stage.nominated().values()), len(stage.evicted)) == (list("abc"), 3)
    stage.leave()
    assert len(stage.settle().bound("job")) == 3


@of_each_kind
@pytest.mark.parametrize("shared", [False, True], ids=["local", "reached by all"])
@pytest.mark.parametrize("leader", ["same", "next"])
@pytest.mark.parametrize("first", ["gang", "lone"])
@pytest.mark.parametrize("second", ["gang", "lone"])
def test_only_one_of_two_preemptors_for_the_same_things_evicts(kind, shared, leader, first, second):
    def preemptor(form, name):
        if form == "gang":
            return gang(kind, name, 2, 2, priority=1)
        return lone(kind, name, 4, cpu=2, priority=1)

    cluster = [*full_nodes(kind, "ab", 0), *kind.supply(None if shared else "a", 4)]
    stage = staged(*cluster, *preemptor(first, "first")).settle()
    victims = set(stage.evicted)
    stage = stage.successor() if leader == "next" else stage
    stage.apply(*preemptor(second, "second"))
    assert (stage.settle().evicted, stage.nominated("second")) == (victims, {})
    stage.leave()
    assert len(stage.settle().bound("first")) == (2 if first == "gang" else 1)
    assert (stage.evicted, len(victims)) == (victims, 2)


@of_each_kind
@pytest.mark.parametrize("leader", ["same", "next"])
def test_a_small_pod_gets_only_what_the_nominees_leave(kind, leader):
    stage = staged(*full_nodes(kind, "a", 5), *gang(kind, "job", 2, 2, priority=1)).settle()
    small = [*lone(kind, "small-0", 1, priority=1), *lone(kind, "small-1", 1, priority=1)]
    if leader == "next":  # It meets the small pods first.
        stage.objects = {(it["kind"], it["metadata"]["name"]): it for it in small} | stage.objects
        stage = stage.successor()
    else:
        stage.apply(*small)
    assert list(stage.settle().bound("small")) == ["small-0"]
    stage.leave()
    assert len(stage.settle().bound("job")) == 2


@of_each_kind
def test_what_was_promised_is_free_once_the_nominee_has_gone(kind):
    stage = staged(*full_nodes(kind, "a", 1), *lone(kind, "big", 1, cpu=1, priority=1)).settle()
    stage.apply(*lone(kind, "small", 1))
    assert stage.settle().bound("small") == {}
    stage.remove("big")
    assert stage.settle(1).bound("small") == {"small": "a"}


@of_each_kind
def test_a_more_important_pod_takes_what_was_promised_and_the_nominee_is_promised_the_rest(kind):
    stage = staged(*full_nodes(kind, "a", 2), *lone(kind, "big", 1, cpu=1, priority=1)).settle()
    stage.apply(*lone(kind, "urgent", 1, priority=2), *lone(kind, "small", 1))
    assert (stage.settle().bound("urgent"), stage.bound("small")) == ({"urgent": "a"}, {})
    stage.leave()
    assert stage.settle().bound("big") == {"big": "a"}


@of_each_kind
def test_a_pod_that_shares_a_nominees_claim_does_not_tie_it_to_another_node(kind):
    claims, spec = kind.ask("shared", 1)
    other = node("b", cpu=1), *kind.supply("b", 1)
    big = pod("big", cpu=2, priority=1, **spec)
    stage = staged(*full_nodes(kind, "a", 1), *other, *claims, big).settle()
    stage.apply(pod("helper", **spec))
    assert stage.settle().bound("helper") == {"helper": "a"}
    stage.leave()
    assert stage.settle().bound("big") == {"big": "a"}


def test_a_victims_replacement_does_not_take_a_read_write_once_pod_claim_elsewhere():
    only = b.claim("only", volume="disk", accessModes=["ReadWriteOncePod"])
    spec = {"volumes": b.mounts("only")}
    nodes = node("a"), node("b"), b.volume("disk"), only
    stage = staged(*nodes, pod("old", "a", **spec), pod("big", priority=1, **spec)).settle()
    stage.leave()
    replacement = b.pod("again", **spec)
    stage.apply(replacement)
    entry = stage.scheduler.queue.entries[replacement["metadata"]["uid"]]
    assert not stage.scheduler.framework.filter(entry.pod).feasible.any()
    assert stage.settle().bound() == {"big": "a"}


@of_each_kind
@pytest.mark.parametrize("leader", ["same", "next"])
def test_a_hold_keeps_what_is_free_while_it_waits_for_cpu(kind, leader):
    stage = staged(*full_nodes(kind, "ab", 2), *gang(kind, "job", 2, 2, HOLD)).settle().settle(600)
    stage = stage.successor() if leader == "next" else stage
    stage.apply(*lone(kind, "small", 1))
    assert 'held for group "default/job"' in stage.settle().told["small"]
    stage.remove("low-a0", "low-b0")
    assert len(stage.settle().bound("job")) == 2


def using_devices(kind, names, count):
    """On each node, so many pods use one device each, and leave none."""
    stage = staged()
    for name in names:
        stage.apply(node(name), *kind.supply(name, count))
        for number in range(count):
            stage.apply(*lone(kind, f"on-{name}{number}", 1))
        stage.settle()
    return stage


@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize("leader", ["same", "next"])
@pytest.mark.parametrize("order", [(0, 1), (3, 2)])
def test_a_hold_gathers_devices_as_their_pods_end(kind, leader, order):
    stage = using_devices(kind, "ab", 4)
    stage.apply(*gang(kind, "job", 2, 2, HOLD | {"required-topology": "kubernetes.io/hostname"}))
    stage.settle().settle(600)
    for number in (*order, *{0, 1, 2, 3}.difference(order)):
        assert stage.bound("job") == stage.bound("small") == {}
        stage.remove(f"on-b{number}")
        stage.settle()
        stage = stage.successor() if leader == "next" else stage
        stage.apply(*lone(kind, f"small-{number}", 1))
        stage.settle()
    assert (set(stage.bound("job").values()), stage.evicted) == ({"b"}, set())


@pytest.mark.parametrize("freed", range(4))
def test_a_hold_takes_whichever_device_of_its_node_comes_free_first(freed):
    stage = using_devices(Gpus, "a", 4)
    stage.apply(*gang(Gpus, "job", 2, 1, HOLD))
    stage.settle().settle(600).remove(f"on-a{freed}")
    stage.apply(*lone(Gpus, "small", 1))
    assert stage.settle(0).bound("small") == {}  # Before the gang's backoff has ended.


@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize("seconds", [0, 11])
def test_a_hold_lasts_while_a_deleted_pod_s_claim_is_still_allocated(kind, seconds):
    stage = using_devices(kind, "a", 4)
    stage.apply(*gang(kind, "job", 2, 2, HOLD))
    stage.settle().settle(600).remove("on-a0", "on-a1", "on-a2")
    stage.delete(stage.objects.pop(("Pod", "on-a3")))
    stage = stage.successor()
    stage.apply(*lone(kind, "small", 1), *lone(kind, "other", 2))
    assert stage.settle(seconds).bound("small") == stage.bound("other") == {}
    stage.remove()  # The controller manager frees the claim a moment later.
    assert len(stage.settle().bound("job")) == 2


def test_no_devices_are_held_that_more_important_pods_use():
    stage = using_devices(Gpus, "a", 2)
    stage.apply(*gang(Gpus, "job", 2, 1, HOLD, priority=-1))
    assert stage.settle().settle(600).held() == {}


@pytest.mark.parametrize("kind", [Gpus, Volumes])
def test_a_hold_ends_when_a_device_or_volume_goes(kind):
    stage = staged(*full_nodes(kind, "ab", 1), *gang(kind, "job", 2, 1, HOLD)).settle().settle(600)
    assert len(stage.held()) == 2
    kind.lose(stage, "a")
    assert stage.settle(1).held() == {}


def test_a_hold_ends_when_another_scheduler_allocates_its_device_for_a_more_important_pod():
    stage = staged(*full_nodes(Gpus, "ab", 1), *gang(Gpus, "job", 2, 1, HOLD))
    stage.apply(pod("theirs", "a", priority=1))
    assert len(stage.settle().settle(600).held()) == 2
    status = d.allocated("a", "gpu-0", reserved_for=["theirs"])
    stage.apply(d.resource_claim("theirs", status=status))
    assert stage.settle(1).held() == {}


def test_a_hold_ends_when_its_gang_can_no_longer_be_judged():
    stage = using_devices(Gpus, "a", 2)
    stage.apply(*gang(Gpus, "job", 2, 1, HOLD))
    assert len(stage.settle().settle(600).held()) == 2
    stage.remove("on-a0")
    stage.apply(d.device_class("gpu", d.attribute("missing") + " == 1"))
    failed = stage.scheduler.schedule_next(stage.now + 11)
    assert {(each.reason, each.held_node) for each in failed} == {("SchedulerError", "")}
