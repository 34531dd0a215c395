"""Whatever a rule raises or returns by mistake, it lets no pod through and stops no other."""

import asyncio
import itertools

import numpy as np
import pytest

import scheduler
from scheduler import Follow, Rejection, node_filter, testing
from scheduler.model.pausable import compute_or_restart, finish, uninterrupted
from tests.builders import node, pod
from tests.custom.support import group, world_with


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError


ERRORS = [
    *(asyncio.CancelledError(), GeneratorExit(), KeyboardInterrupt(), SystemExit(0)),
    *(BaseException(), BaseExceptionGroup("both", [SystemExit(), ValueError()])),
    *(StopIteration(), StopAsyncIteration(), UnprintableError(), OSError("\udc80")),
]


def rule_with(**steps):
    """A rule whose steps are functions without `self`."""
    return type("Broken", (), {name: staticmethod(step) for name, step in steps.items()})


def in_the_controller(rule):
    """What becomes of the pod `bad`. The pod `good`, which comes after it, must be placed."""
    world = world_with(rule, node("a"), node("b"))
    world.heard.handles_signals = True
    world.apply(pod("bad"), pod("good"))
    results = world.run()
    assert results["good"].node in ("a", "b")
    return results["bad"], world.heard.faults


def raising(error):
    def step(pod, *_):
        if pod.name == "bad":
            raise error

    return step


DECIDING = {
    "hold": lambda fail: {"hold": fail},
    "filter": lambda fail: {"filter": fail},
    "generator": lambda fail: {"filter": lambda pod, view: (x for x in [0] if fail(pod))},
    "lazy": lambda fail: {"filter": lambda pod, view: filter(fail, [pod])},
    "plain": lambda fail: {"filter": node_filter("no")(lambda pod, node: not fail(pod))},
    "score": lambda fail: {"score": fail},
}


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
@pytest.mark.parametrize("steps", DECIDING.values(), ids=DECIDING)
def test_an_error_in_a_deciding_step_fails_that_pod_alone(steps, error):
    bad, faults = in_the_controller(rule_with(**steps(raising(error))))
    assert 'plugin "Broken"' in bad.message
    assert f"({__file__}:" in bad.message.encode().decode()
    assert faults


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
def test_an_error_in_a_sort_key_is_reported_and_stops_nothing(error):
    bad, faults = in_the_controller(rule_with(sort_key=raising(error)))
    assert bad.node
    assert {name for name, _ in faults} == {"sort_key"}


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
def test_an_error_in_reserve_fails_that_pod_alone(error):
    steps = {"reserve": raising(error), "unreserve": lambda *_: None, "hold": lambda *_: None}
    bad, _ = in_the_controller(rule_with(**steps))
    assert 'running Reserve plugin "Broken"' in bad.message
    assert bad.attempts == 1


class Cap:
    """Allows two pods. The step that `fails` raises for the pod `bad`."""

    def __init__(self, fails):
        self.count, self.fails = 0, fails

    def hold(self, pod, view):
        return "two pods are enough" if self.count >= 2 else None

    def reserve(self, pod, node_name):
        self._add(1, "reserve", pod)

    def unreserve(self, pod, node_name):
        self._add(-1, "unreserve", pod)

    def _add(self, number, step, pod):
        if (step, pod.name) == (self.fails, "bad"):
            raise ValueError("odd")
        self.count += number


@pytest.mark.parametrize(("step", "room"), [("reserve", 1), ("unreserve", 2)])
def test_pods_wait_while_a_rule_s_books_are_wrong(step, room):
    world = world_with(cap := Cap(step), node("a"), pod("bad", "a"))
    if step == "unreserve":
        world.delete(pod("bad"))
    world.apply(*map(pod, "xyz"))
    for result in world.run().values():
        assert f"its {step} failed for pod default/bad: ValueError: odd" in result.message
    cap.fails, world.now = None, world.now + 1
    assert len(world.place()) == room


def test_a_pod_that_was_never_reserved_is_not_unreserved():
    world = world_with(Cap("reserve"), node("a"), pod("bad", "a"))
    world.delete(pod("bad"))
    world.apply(*map(pod, "xyz"))
    assert len(world.place()) == 2


@pytest.mark.parametrize("names", [("bad", "fellow"), ("fellow", "bad")])
def test_an_error_in_reserve_fails_a_whole_gang_and_no_other_pod(names):
    members = (pod(name, ours=group("job", 2)) for name in names)
    world = world_with(Cap("reserve"), node("a"), *members)
    assert not world.place()
    world.apply(pod("good"))
    assert world.place() == {"good": "a"}


def test_no_plan_is_ok_if_a_rule_s_books_are_wrong():
    objects = testing.node("a"), pod("bad", "a"), deployment(1)
    assert scheduler.load(objects, rules=[Cap(None)]).plan().ok
    assert not scheduler.load(objects, rules=[Cap("reserve")]).plan().ok


def returns_after_no_yield(value):
    yield from ()
    return value


@pytest.mark.parametrize(
    ("step", "value"),
    [
        *itertools.product(["hold", "filter"], [0, 0.0, "", b"", {}, False, True, np.False_]),
        *(("hold", []), ("filter", "no"), ("filter", np.zeros(0)), ("filter", [None])),
        ("filter", returns_after_no_yield(False)),
        ("filter", returns_after_no_yield(Rejection(np.ones(2, bool), "no"))),
    ],
)
def test_a_wrong_result_fails_that_pod_alone(step, value):
    rule = rule_with(**{step: lambda pod, view: value if pod.name == "bad" else None})
    bad, _ = in_the_controller(rule)
    assert f"TypeError: {step} must " in bad.message


class Nothing:
    def __iter__(self):
        return self

    def __next__(self):
        raise StopIteration


@pytest.mark.parametrize("value", [None, [], (), iter(()), map(str, ()), Nothing()])
def test_no_rejections_in_any_iterable_are_a_pass(value):
    bad, faults = in_the_controller(rule_with(filter=lambda pod, view: value))
    assert (bool(bad.node), faults) == (True, [])


def test_a_rejection_holds_though_its_array_is_used_again():
    def one_by_one(pod, view):
        nodes = np.zeros(2, bool)
        for row in range(2):
            nodes[:] = np.arange(2) == row
            yield Rejection(nodes, "\udc80")

    world = world_with(rule_with(filter=one_by_one), node("a"), node("b"), pod())
    assert world.run()["subject"].headline.startswith("0/2 nodes are available: ")
    assert world.feasible(pod()) == []


@pytest.mark.parametrize("outcome", [lambda: "passed", lambda: 1 / 0])
def test_a_bare_except_cannot_turn_a_pause_into_an_answer(outcome):
    counts = []

    def count():
        yield
        counts.append(3)

    def step():
        try:
            if not counts:
                compute_or_restart(count())
        except BaseException:
            return outcome()
        return counts

    assert finish(uninterrupted(step)) == [3]


def test_ctrl_c_in_a_rule_interrupts_a_script():
    rule = rule_with(filter=raising(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        scheduler.load(testing.node("a"), testing.pod("bad"), rules=[rule]).plan()


class NoRoute:
    refresh_seconds = 60

    async def refresh(self):
        raise ConnectionError("no route")

    def filter(self, pod, view): ...


class NeverRuns:
    follows = Follow("ConfigMap")

    def on_change(self, objects):
        yield

    def hold(self, pod, view): ...


def deployment(replicas):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": testing.pod("web")["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": spec,
    }


QUESTIONS = {
    "explain": lambda cluster: cluster.explain("deploy/web"),
    "plan": lambda cluster: cluster.plan(),
    "rollout": lambda cluster: cluster.plan(rollout=True),
    "outages": lambda cluster: cluster.plan(without_each="kubernetes.io/hostname"),
    "more nodes": lambda cluster: cluster.plan(add_nodes=testing.node("new")),
    "without": lambda cluster: cluster.without("b").plan(),
    "capacity": lambda cluster: cluster.capacity("web"),
    "pending": lambda cluster: cluster.pending(),
    "drift": lambda cluster: cluster.drift(),
}


@pytest.mark.parametrize("rule", [NoRoute, NeverRuns])
@pytest.mark.parametrize("question", QUESTIONS)
def test_no_answer_is_ok_while_a_filter_has_no_data(question, rule):
    ask, replicas = QUESTIONS[question], int(question == "explain")
    sound = scheduler.load(testing.node("a"), testing.node("b"), deployment(replicas))
    assert ask(sound).ok
    broken = sound.with_config(rules=[rule])
    for result in ask(broken), ask(broken):
        assert not result.ok
        assert "has no data, so the pods of its profile would wait." in result.input_notes[-1]


@pytest.mark.parametrize("step", ["hold", "filter", "score"])
@pytest.mark.parametrize("question", ["explain", "plan", "capacity"])
def test_no_answer_is_ok_if_a_rule_failed_on_its_pod(question, step):
    objects = testing.node("a"), testing.node("b"), deployment(int(question != "capacity"))
    rule = rule_with(**{step: lambda *_: 1 / 0})
    assert not QUESTIONS[question](scheduler.load(objects, rules=[rule])).ok
