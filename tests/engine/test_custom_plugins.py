import numpy as np
import pytest

from scheduler import Rejection
from scheduler.config.plugin_loading import PluginLoadError, load_plugin
from scheduler.engine.custom.checked import CheckedPlugin
from scheduler.engine.profile import Profile
from tests.builders import World, node, obj, pod


class SameOwner:
    """A node serves only the pods that carry its owner's annotation."""

    def __init__(self, key):
        self.key = key

    def filter(self, pod, view):
        others = view.nodes.annotation(self.key).map(lambda it: it != pod.annotations.get(self.key))
        yield Rejection(others, "node(s) had another owner")


class Broken:
    def __init__(self, fault):
        self.fault = fault

    def filter(self, pod, view):
        if pod.name == "subject" and self.fault == "raises":
            raise KeyError("price")
        if pod.name == "subject" and self.fault == "mask":
            yield Rejection(np.ones(7, bool), "too long")

    def score(self, pod, view, feasible):
        return np.full(len(view.nodes), 101) if pod.name == "subject" else None


def profile_of(plugin, **arguments):
    rule = load_plugin(f"{__name__}:{plugin.__name__}", arguments)
    scorers = {"Mine": CheckedPlugin(rule)} if "score" in rule.steps else {}
    return Profile(filters={"Mine": CheckedPlugin(rule)}, scorers=scorers, weights={"Mine": 1})


def test_a_filter_rejects_by_name_and_any_change_brings_a_retry():
    subject = pod(meta={"annotations": {"owner": "red"}})
    world = World(node("a"), subject, profile=profile_of(SameOwner, key="owner"))
    assert (
        world.run()["subject"].headline == "0/1 nodes are available: 1 node(s) had another owner."
    )
    assert world.scheduler.queue.unschedulable_counts() == {("Mine", "py-scheduler"): 1}
    world.apply(node("a") | obj("Node", "a", {"annotations": {"owner": "red"}}))
    assert world.place() == {"subject": "a"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raises", "running Filter plugin \"Mine\": KeyError: 'price'"),
        ("mask", 'running Filter plugin "Mine": TypeError: a Rejection needs one boolean for each'),
        ("range", 'running Score plugin "Mine": ValueError: the scores of feasible nodes must be'),
    ],
)
def test_a_fault_fails_one_attempt_and_names_the_plugin(fault, message):
    world = World(node("a"), node("b"), pod(), pod("next"), profile=profile_of(Broken, fault=fault))
    decisions = world.run()
    assert decisions["subject"].reason == "SchedulerError"
    assert decisions["subject"].message.startswith(message)
    assert decisions["next"].node


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("Nowhere", "unknown plugin"),
        ("no_such_module:Rule", "No module named"),
        (f"{__name__}:SameOwner", "missing 1 required positional argument"),
        ("builtins:object", "neither a filter nor a score"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_is_named(name, why):
    with pytest.raises(PluginLoadError, match=why):
        load_plugin(name, {})
