"""A user's rule in a cluster that is asked more than once."""

import asyncio

import pytest

import scheduler
from scheduler import Follow, Rejection
from scheduler.testing import node, pod
from tests.inputs.manifests import thing

OBJECTS = node("a"), node("b"), pod("web")


class Avoid:
    avoided = ()

    def filter(self, pod, view):
        yield Rejection(view.nodes.named(self.avoided), "node(s) were avoided")


class Fetched(Avoid):
    fetches, refresh_seconds = 0, 60

    async def refresh(self):
        await asyncio.sleep(0)
        self.avoided, self.fetches = ["a"], self.fetches + 1


class Followed(Avoid):
    follows = Follow("ConfigMap", name="avoid")

    def on_change(self, objects):
        self.avoided = [each["data"]["node"] for each in objects]


class OneAtMost:
    def __init__(self):
        self.placed = set()

    def filter(self, pod, view):
        yield Rejection(view.nodes.everywhere() & bool(self.placed), "one is placed")

    def reserve(self, pod, node):
        self.placed.add(pod.uid)

    def unreserve(self, pod, node):
        self.placed.discard(pod.uid)


async def test_outside_data_is_fetched_once_though_a_loop_is_running():
    cluster = scheduler.load(OBJECTS, rules=[rule := Fetched()])

    assert cluster.explain("web").best == ["b"]
    assert cluster.without("b").plan().placements == {}
    assert rule.fetches == 1


def test_a_followed_object_of_a_what_if_stays_in_it():
    def avoiding(name):
        return thing("ConfigMap", "avoid", data={"node": name})

    cluster = scheduler.load(OBJECTS, avoiding("a"), rules=[Followed()])

    assert cluster.apply(avoiding("b")).explain("web").best == ["a"]
    assert cluster.explain("web").best == ["b"]
    assert cluster.with_config().explain("web").best == ["a", "b"]


def test_a_rules_books_are_put_back_after_a_plan():
    cluster = scheduler.load(OBJECTS, pod("api"), rules=[OneAtMost()])

    for _ in range(2):
        assert [*cluster.plan().placements] == ["default/web"]


def test_what_is_no_rule_is_bad_input():
    with pytest.raises(scheduler.InputError):
        scheduler.load(OBJECTS, rules=[7])
