from random import Random

import pytest

from scheduler import InputError, load, node_filter, node_score, testing
from scheduler.model.selectors import ZONE
from tests.builders import node, pod
from tests.custom.support import world_with

TAINT = {"key": "soft", "effect": "PreferNoSchedule"}

READS = {
    "nothing": (lambda node: True, 1),
    "a label": (lambda node: node.labels[ZONE] == "z0", 3),
    "a missing label": (lambda node: "disk" in node.labels, 2),
    "a second label in one zone": (
        lambda node: node.labels[ZONE] == "z0" and node.labels.get("disk") == "ssd",
        4,
    ),
    "an annotation": (lambda node: node.annotations.get("owner") is None, 1),
    "taints": (lambda node: not node.taints, 2),
    "room": (lambda node: node.allocatable("cpu") - node.requested("cpu") > 3000, 3),
    "a count": (lambda node: node.count_pods({"app": "web"}) == 0, 2),
    "the name": (lambda node: node.name.endswith("7"), 60),
    "all labels": (lambda node: len(dict(node.labels)) > 2, 60),
    "the pods": (lambda node: not node.pods, 60),
}


def cluster():
    rng, objects = Random(0), []
    for i in range(60):
        labels, taints = rng.choice([{}, {"disk": "ssd"}]), rng.choice([[], [TAINT]])
        objects.append(node(f"n{i}", f"z{i % 3}", labels, cpu=4 if i else 8, taints=taints))
    return [*objects, *(pod(f"web-{i}", on=f"n{i}", app="web", cpu=1) for i in range(5, 20))]


@pytest.mark.parametrize("reads", READS)
def test_one_call_for_each_distinct_input_gives_what_one_for_each_node_does(reads):
    (judge, distinct), calls = READS[reads], []

    @node_filter("no")
    def shared(pod, node):
        calls.append(1)
        return judge(node)

    @node_filter("no")
    def each(pod, node):
        return bool(node.name) and judge(node)

    feasible = world_with(shared, *cluster()).feasible(pod())
    assert feasible == world_with(each, *cluster()).feasible(pod())
    assert len(calls) == distinct


def test_a_score_sees_only_feasible_nodes_and_may_be_a_method():
    class Priced:
        prices = {"a": 30, "b": 70.5}  # noqa: RUF012

        @node_score
        def score(self, pod, node):
            return self.prices[node.name]

    world = world_with(Priced, node("a"), node("b"), node("closed", unschedulable=True))
    assert world.scores(pod(), "Priced") == {"a": 30, "b": 70}


def test_a_pod_waits_for_a_change_in_what_the_function_read():
    @node_filter("node(s) had no ssd")
    def on_ssd(pod, node):
        return node.labels.get("disk") == "ssd"

    world = world_with(on_ssd, node("a"), pod("old", on="a"), pod(priority=9))
    refused = world.run()["subject"]
    assert "1 node(s) had no ssd" in refused.headline
    assert "Preemption is not helpful" in refused.message_suffix
    world.apply(pod("other", on="a"), node("a", cpu=8))
    assert not world.run()
    world.apply(node("a", labels={"disk": "ssd"}))
    assert world.place() == {"subject": "a"}


@pytest.mark.parametrize(
    ("mark", "answer", "why"),
    [
        (node_filter("no"), None, "must return True or False, not None"),
        (node_score, "high", "must return a number, not 'high'"),
        (node_score, float("nan"), "must be from 0 to 100"),
    ],
)
def test_a_wrong_answer_is_reported_at_the_function(mark, answer, why):
    def judge(pod, node):
        return answer

    message = world_with(mark(judge), node("a"), node("b"), pod()).run()["subject"].message
    assert message.endswith(f"{why} ({__file__}:{judge.__code__.co_firstlineno})")


def test_a_method_of_one_node_is_told_which_decorator_it_lacks():
    class Filters:
        def filter(self, pod, node):
            return node.name == "a"

    class Scores:
        def score(self, pod, node):
            return 1

    objects = testing.node("a"), testing.pod("web")
    assert "it needs @node_filter(reason)" in load(objects, rules=[Filters]).explain("web").message
    with pytest.raises(InputError, match="it needs @node_score"):
        load(objects, rules=[Scores])
