"""A failed pod's message by release. Those of 1.37 are written from upstream's rules."""

import pytest

from scheduler.model.selectors import NODE_NAME_FIELD
from tests.builders import World, expression, features_of, mounts, node, pod, requires_nodes

NOT_HELPFUL = "Preemption is not helpful for scheduling"


def message(release, *objects):
    return World(*objects, release=release).run()["subject"].message


def tainted(name, *keys):
    return node(name, taints=[{"key": key, "value": "x", "effect": "NoSchedule"} for key in keys])


@pytest.mark.parametrize(
    ("release", "reasons"),
    [
        (
            "1.34.1",
            "1 node(s) had untolerated taint {b: x}, 2 node(s) had untolerated taint {a: x}",
        ),
        ("1.34.2", "3 node(s) had untolerated taint(s)"),
    ],
)
def test_older_releases_name_each_nodes_first_untolerated_taint(release, reasons):
    nodes = tainted("1", "a", "b"), tainted("2", "ok", "a"), tainted("3", "b", "a")
    subject = pod(tolerations=[{"key": "ok", "operator": "Exists"}])
    assert message(release, *nodes, subject).startswith(f"0/3 nodes are available: {reasons}. ")


@pytest.mark.parametrize(
    ("release", "suffix"),
    [
        (
            "1.33",
            "preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod.",
        ),
        (
            "1.36",
            f"no new claims to deallocate, preemption: 0/1 nodes are available: 1 {NOT_HELPFUL}.",
        ),
        ("1.37", f"preemption: 0/1 nodes are available: 1 {NOT_HELPFUL}."),
    ],
)
def test_the_suffix_for_a_pod_that_is_larger_than_the_node(release, suffix):
    expected = f"0/1 nodes are available: 1 Insufficient cpu. {suffix}"
    assert message(release, node("a"), pod(cpu=9)) == expected


@pytest.mark.parametrize(
    ("release", "suffix"),
    [
        ("1.36", ""),
        (
            "1.37",
            " preemption: found a potential placement for pod on node a, preempting 2 victims",
        ),
    ],
)
def test_the_suffix_after_a_preemption(release, suffix):
    objects = node("a"), pod("x", "a", cpu=2), pod("y", "a", cpu=2), pod(cpu=4, priority=1)
    assert message(release, *objects) == f"0/1 nodes are available: 1 Insufficient cpu.{suffix}"


def test_before_1_34_preemption_follows_the_refusal_of_a_whole_pod():
    objects = node("a"), pod(volumes=mounts("data"))
    assert message("1.33", *objects).endswith(f"0/1 nodes are available: 1 {NOT_HELPFUL}.")
    assert message("1.34", *objects).endswith('"data" not found. not found')


def test_1_31_does_not_count_the_nodes_that_a_pod_does_not_name():
    only_a = requires_nodes({"matchFields": [expression(NODE_NAME_FIELD, "In", "a")]})
    objects = node("a"), node("b"), pod(cpu=9, affinity=only_a)
    assert message("1.31", *objects).startswith("0/2 nodes are available: 1 Insufficient cpu. ")
    assert "1 node(s) didn't satisfy plugin(s)" in message("1.32", *objects)


def test_an_upgrade_wakes_the_pods_that_wait():
    world = World(node("a"), pod(cpu=9), release="1.36")
    assert "no new claims" in world.run()["subject"].message
    world.scheduler.set_features(features_of("1.37"), world.now)
    assert "no new claims" not in world.run()["subject"].message
