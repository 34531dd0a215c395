"""A replica that is given an earlier one's failure gets the answer that it would have got."""

from random import Random

import pytest

from scheduler import testing
from scheduler.engine.configuration import Configuration
from scheduler.engine.cycle.schedule_result import Placed
from scheduler.engine.scheduler import Scheduler
from scheduler.inputs.api_server.creation import identified
from scheduler.model.features import DEFAULT_FEATURES
from scheduler.simulation.simulator import SEED, Simulator


class TryingEachReplica:
    """The simulator's interface on a plain scheduler, which keeps no failures."""

    def __init__(self):
        mode = Simulator(Configuration(), DEFAULT_FEATURES, 0).mode
        self._scheduler = Scheduler(Configuration(), Random(SEED), mode=mode)

    def apply(self, kind, body):
        self._scheduler.apply(kind, body, 0)

    def delete(self, kind, uid):
        self._scheduler.delete(kind, uid, 0)

    def run(self):
        while results := self._scheduler.schedule_next(0):
            yield from results


def add(simulator, body):
    namespace = "default" if body["kind"] == "Pod" else ""
    simulator.apply(
        body["kind"], identified(body["kind"], namespace, body["metadata"]["name"], body)
    )


def cluster(simulator=None):
    simulator = simulator or Simulator(Configuration(), DEFAULT_FEATURES, 0)
    add(simulator, {"kind": "Namespace", "metadata": {"name": "default"}})
    for number in range(4):
        add(simulator, testing.node(f"n{number}", cpu=4, memory="4Gi"))
        add(simulator, testing.pod(f"old-{number}", on=f"n{number}", cpu=2, priority=1))
    return simulator


def decisions(seed, simulator):
    rng = Random(seed)
    shapes = [
        {"cpu": cpu, "memory": rng.choice(("1Gi", "3Gi")), "priority": rng.randrange(3)}
        for cpu in (1, 3, 3, 5)
    ]
    for number in range(40):
        add(simulator, testing.pod(f"new-{number}", labels={"app": "new"}, **rng.choice(shapes)))
    for number, each in enumerate(simulator.run()):
        if isinstance(each, Placed):
            yield each.pod.name, each.node
            continue
        yield each.pod.name, each.headline, each.message_suffix, each.nominated_node
        for victim in each.victims:
            simulator.delete("Pod", victim.uid)
        if number == 20:
            add(simulator, testing.node("late", cpu=6, memory="4Gi"))


@pytest.mark.parametrize("seed", range(10))
def test_the_decisions_are_those_of_trying_each_replica(seed):
    assert [*decisions(seed, cluster())] == [*decisions(seed, cluster(TryingEachReplica()))]


def test_the_filters_run_once_for_replicas_that_fit_nowhere():
    simulator = cluster()
    for number in range(6):
        add(simulator, testing.pod(f"new-{number}", labels={"app": "new"}, cpu=5 + number % 2))
    results = [*simulator.run()]
    assert len(results) == 6
    assert [each.pod.name for each in results if "Filter" in each.durations] == ["new-0", "new-1"]
