"""Races and retries, as plain sequences of events."""

import pytest

from scheduler.model.selectors import ZONE
from tests.builders import (
    TERMINATING,
    World,
    apart,
    claim,
    mounts,
    namespace,
    near,
    node,
    obj,
    pod,
    spread,
    storage_class,
    term,
    volume,
)

TAINTS = [{"key": "reserved", "effect": "NoSchedule"}]
HOG = pod("hog", "a", "db", cpu=4)


def test_pods_go_by_priority_and_then_by_arrival():
    pods = pod("z"), pod("a"), pod("urgent", priority=5), pod("idle", priority=-1)
    assert list(World(node("n"), *pods).run()) == ["urgent", "z", "a", "idle"]


@pytest.mark.parametrize(
    "subject",
    [pod(schedulerName="other"), pod(meta=TERMINATING), pod(status={"phase": "Failed"})],
)
def test_pods_that_are_not_ours_to_place_are_left(subject):
    assert World(node("a"), subject).run() == {}


@pytest.mark.parametrize(
    ("held", "release"),
    [
        (pod(schedulingGates=[{"name": "wait"}]), pod()),
        (pod(meta={"namespace": "late"}), namespace("late")),
    ],
)
def test_a_pod_waits_for_its_gates_and_its_namespace(held, release):
    world = World(node("a"), held)
    assert world.run() == {}
    assert world.scheduler.queue.pending_counts()["gated"] == 1
    world.apply(release)
    assert world.place() == {"subject": "a"}


@pytest.mark.parametrize(
    ("subject", "why"),
    [
        (pod(resourceClaims=[{"name": "gpu", "pool": "x"}]), "unknown field `pool`"),
        (pod(ours={"grup": "x"}), "annotation py-scheduler/grup is unknown"),
        (
            pod(tolerations=[{"operator": "Near"}]),
            "cannot evaluate this pod: Invalid enum value 'Near'",
        ),
    ],
)
def test_what_cannot_be_evaluated_is_not_bound(subject, why):
    assert why in World(node("a"), subject).run()["subject"].message


def test_without_nodes_the_message_says_so():
    assert World(pod()).run()["subject"].message == "no nodes available to schedule pods"


def test_an_assumed_pod_holds_its_room_until_its_binding_is_known_to_have_failed():
    first, second = pod("first", cpu=4), pod("second", cpu=4)
    world = World(node("a"), first, second)
    assert world.place() == {"first": "a"}

    world.apply(first)  # A relist that does not show the Binding yet.
    world.scheduler.retain("Pod", {"default/first", "default/second"}, world.now)
    assert world.run() == {}

    world.scheduler.forget("default/first", world.now)
    assert world.place() == {"second": "a"}


def test_forgetting_a_confirmed_pod_frees_nothing():
    world = World(node("a"), pod(cpu=4))
    world.run()
    world.apply(pod(on="a", cpu=4))
    world.scheduler.forget("default/subject", world.now)
    assert world.feasible(pod("next", cpu=1)) == []


def test_a_list_drops_what_went_in_the_gap():
    world = World(node("a"), node("gone"), HOG, pod("pending"))
    world.scheduler.retain("Node", {"Node/a"}, world.now)
    world.scheduler.retain("Pod", set(), world.now)
    assert world.run() == {}
    assert world.feasible(pod(cpu=4)) == ["a"]


def test_errors_back_off_doubling_up_to_ten_seconds():
    world, waits = World(node("a"), pod()), []
    for _ in range(6):
        assert world.place()
        world.scheduler.forget("default/subject", world.now)
        assert world.run() == {}
        waits.append(world.scheduler.next_wakeup() - world.now)
        world.now += waits[-1]
    assert waits == [1, 2, 4, 8, 10, 10]


def test_a_woken_pod_in_backoff_lets_the_others_go_first():
    world = World(node("a"), HOG, pod("woken", cpu=1, priority=0))
    world.run()
    world.delete(HOG)
    world.apply(pod("fresh"))
    assert list(world.place()) == ["fresh", "woken"]


def test_an_unschedulable_pod_is_tried_again_after_five_minutes():
    world = World(node("a"), pod(cpu=9))
    world.run()
    assert world.scheduler.next_wakeup() == world.now + 300
    assert world.scheduler.queue.unschedulable_counts() == {("NodeResourcesFit", "py-scheduler"): 1}
    world.now += 300
    assert world.run()["subject"].attempts == 2


IN_TEAM = term("db", namespaceSelector={"matchLabels": {"team": "x"}})
SKEWED = [node("b", "two", taints=TAINTS), pod("old", "a", "web")]
SPREADING = pod(app="web", topologySpreadConstraints=[spread("web")])

# The objects beside node a, and the event that lets the subject fit.
HELPS = {
    "a new node": ([pod(cpu=9)], "apply", node("b", cpu=9)),
    "a node grows": ([pod(cpu=9)], "apply", node("a", cpu=9)),
    "a node is relabelled": ([pod(nodeSelector={ZONE: "two"})], "apply", node("a", "two")),
    "a taint goes": ([node("a", taints=TAINTS), pod()], "apply", node("a")),
    "a cordon goes": ([node("a", unschedulable=True), pod()], "apply", node("a")),
    "a toleration is added": (
        [node("a", taints=TAINTS), pod()],
        "apply",
        pod(tolerations=[{"operator": "Exists"}]),
    ),
    "a pod is deleted": ([HOG, pod(cpu=1)], "delete", HOG),
    "a pod finishes": ([HOG, pod(cpu=1)], "apply", HOG | {"status": {"phase": "Succeeded"}}),
    "a pod shrinks": ([HOG, pod(cpu=1)], "apply", pod("hog", "a", "db", cpu=3)),
    "a wanted pod is placed": ([pod(affinity=near(term("db")))], "apply", HOG),
    "a wanted pod is assumed": ([pod(affinity=near(term("db")))], "apply", pod("db", app="db")),
    "a shunned pod is relabelled": (
        [HOG, pod(affinity=apart(term("db")))],
        "apply",
        pod("hog", "a", "other", cpu=4),
    ),
    "a repelling pod leaves": (
        [pod("old", "a", affinity=apart(term("web"))), pod(app="web")],
        "delete",
        pod("old"),
    ),
    "a namespace is relabelled": (
        [HOG, pod(affinity=near(IN_TEAM))],
        "apply",
        namespace("default", team="x"),
    ),
    "the emptiest domain fills": ([*SKEWED, SPREADING], "apply", pod("new", "b", "web")),
    "the emptiest domain goes": ([*SKEWED, SPREADING], "delete", node("b")),
    "a counted pod terminates": (
        [*SKEWED, SPREADING],
        "apply",
        pod("old", "a", "web", meta=TERMINATING),
    ),
    "a volume appears": (
        [storage_class(), claim("data"), pod(volumes=mounts("data"))],
        "apply",
        volume("v"),
    ),
}


@pytest.mark.parametrize(("objects", "verb", "changed"), HELPS.values(), ids=HELPS)
def test_a_change_that_helps_brings_a_retry_at_once(objects, verb, changed):
    world = World(node("a", "one"), *objects)
    assert world.place() == {}
    getattr(world, verb)(changed)
    assert "subject" in world.place()


ECHO = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}

USELESS = {
    "a heartbeat": (pod(cpu=1), "apply", node("a", "one")),
    "a label, when room is short": (pod(cpu=1), "apply", node("a", "two")),
    "a placed pod's status": (pod(cpu=1), "apply", HOG | {"status": {"phase": "Running"}}),
    "a placed pod's labels": (pod(cpu=1), "apply", pod("hog", "a", "other", cpu=4)),
    "our own condition": (pod(cpu=1), "apply", pod(cpu=1, status=ECHO)),
    "a deletion, when no node is large enough": (pod(cpu=9), "delete", HOG),
    "a pod that affinity does not select": (pod(affinity=near(term("x"))), "apply", pod("y", "a")),
    "a Service": (pod(cpu=1), "apply", obj("Service", "s", spec={"selector": {"a": "b"}})),
}


@pytest.mark.parametrize(("subject", "verb", "changed"), USELESS.values(), ids=USELESS)
def test_a_change_that_cannot_help_brings_none(subject, verb, changed):
    world = World(node("a", "one"), HOG, subject)
    assert list(world.run()) == ["subject"]
    getattr(world, verb)(changed)
    assert world.run() == {}


def test_room_too_small_for_the_pod_brings_no_retry():
    small = pod("small", "a", cpu=1)
    world = World(node("a"), small, pod("large", "a", cpu=3), pod(cpu=2))
    world.run()
    world.delete(small)
    assert world.run() == {}


def test_only_its_own_claim_brings_a_pod_a_retry():
    world = World(node("a"), storage_class(), volume("v"), pod(volumes=mounts("data")))
    world.run()
    world.apply(claim("other"), volume("w"))
    assert world.run() == {}
    world.apply(claim("data"))
    assert world.place() == {"subject": "a"}


def test_the_volume_of_a_pod_deleted_while_it_waited_goes_to_the_next():
    first, second = (pod(name, volumes=mounts(name)) for name in "xy")
    world = World(node("a"), storage_class(), volume("v"), claim("x"), claim("y"), first, second)
    assert world.place() == {"x": "a"}
    world.delete(first)
    assert world.place() == {"y": "a"}
