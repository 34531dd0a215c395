"""Random events and faults, played against the real loop and writer, with the sweep turned off."""

import asyncio
from copy import deepcopy
from itertools import count
from random import Random

import pytest
from structlog.testing import capture_logs

from scheduler.engine.cycle.schedule_result import Placed
from scheduler.model.selectors import HOSTNAME, ZONE
from tests import builders as b
from tests.controller.leader import Leader
from tests.controller.model_server import ModelServer
from tests.controller.virtual_time import run_in_virtual_time

NODES = ("n0", "n1", "n2")
DRAINED = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}


class Story:
    def __init__(self, seed, tasks):
        self.rng, self.tasks, self.numbers = Random(seed), tasks, count()
        self.server = ModelServer(self.rng)
        self.server.put(b.namespace("default"))
        self.backups = []
        self.leader = Leader(self.server, tasks)

    def some(self, pods):
        return self.rng.sample(pods, min(len(pods), 1))

    def terminating(self):
        return [each for each in self.server.pods() if "deletionTimestamp" in each["metadata"]]

    def create_pod(self):
        rng = self.rng
        term = b.term(rng.choice("ab"), rng.choice((ZONE, HOSTNAME)))
        spec = rng.choice([{}, {}, {}, {"affinity": b.apart(term)}, {"affinity": b.near(term)}])
        number = next(self.numbers)
        priority = rng.randint(0, 1 + number // 3)
        pod = b.pod(f"p{number}", app=rng.choice("ab"), cpu=rng.randint(1, 4), priority=priority)
        pod["spec"] |= spec
        self.server.put(pod)

    def another_scheduler_binds(self):
        name, node = f"p{next(self.numbers)}", self.rng.choice(NODES)
        self.server.put(b.pod(name, node, cpu=2, priority=self.rng.choice((0, 99))))

    def delete_pod(self):
        for pod in self.some(self.server.pods()):
            self.server.terminate(pod)

    def end_pod(self):
        for pod in self.some(self.terminating()):
            self.server.remove(pod)

    def add_node(self):
        self.server.put(b.node(self.rng.choice(NODES), self.rng.choice("xy")))

    def delete_node(self):
        self.server.remove(b.node(self.rng.choice(NODES)))

    def drain_node(self):
        name = self.rng.choice(NODES)
        self.server.put(b.node(name, "x", unschedulable=True))
        for pod in self.server.pods():
            if pod["spec"]["nodeName"] == name:
                pod["status"]["conditions"] = [DRAINED]
                self.server.terminate(pod)

    def restore_etcd(self):
        self.server.objects = deepcopy(self.rng.choice(self.backups[-4:]))
        self.leader.relist()

    async def fail_over(self):
        await self.leader.stop(gracefully=self.rng.random() < 0.5)
        self.leader = Leader(self.server, self.tasks)

    async def step(self):
        self.backups.append(deepcopy(self.server.objects))
        actions = [self.create_pod] * 8 + [self.add_node] * 3 + [self.end_pod] * 2
        actions += [self.another_scheduler_binds, self.delete_pod, self.delete_node]
        actions += [self.drain_node, self.restore_etcd, self.fail_over]
        if waiting := self.rng.choice(actions)():
            await waiting
        for _ in range(3):
            self.leader.watch(self.rng.choice((0, 1, 5)))
            await asyncio.sleep(self.rng.choice((0.05, 0.3)))

    async def come_to_rest(self):
        """Pods go on ending, except those of a deleted node, which has no kubelet."""
        self.server.flaky = False
        for _ in range(180):
            for pod in self.terminating():
                node = pod["spec"]["nodeName"]
                if not node or f"Node/{node}" in self.server.objects:
                    self.server.remove(pod)
            self.leader.watch()
            await asyncio.sleep(0.5)
        await self.leader.stop(gracefully=True)


@pytest.fixture
def play(monkeypatch):
    monkeypatch.setattr("scheduler.engine.queueing.queue.LONGEST_WAIT", 10**6)

    async def run(seed, script):
        async with asyncio.TaskGroup() as tasks:
            story = Story(seed, tasks)
            await script(story)
            await story.come_to_rest()
        return story

    with capture_logs():
        yield lambda seed, script: run_in_virtual_time(run(seed, script), monkeypatch)


# In the last two, etcd is restored while a Binding's reply is on its way.
@pytest.mark.parametrize("seed", [*range(30), 83, 572])
def test_once_events_stop_every_pod_that_fits_or_can_preempt_is_placed(play, seed):
    async def script(story):
        story.server.flaky = True
        for _ in range(story.rng.randint(15, 45)):
            await story.step()

    story = play(seed, script)
    for name, result in b.World(*story.server.objects.values()).run().items():
        assert not isinstance(result, Placed), f"{name} waits although it fits"
        assert not result.victims, f"{name} waits although it can preempt"
    scheduler = story.leader.scheduler
    assert (list(scheduler.nominations), scheduler.cluster.assumed) == ([], {})


@pytest.mark.parametrize("gracefully", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_a_failover_during_preemptions_evicts_no_pod_too_many(play, seed, gracefully):
    async def script(story):
        for number in range(40):
            story.server.put(b.node(f"n{number}"))
            story.server.put(b.pod(f"low{number}", f"n{number}", cpu=4))
        for number in range(20):
            story.server.put(b.pod(f"high{number}", cpu=4, priority=1))
        story.leader.watch()
        await asyncio.sleep(0.1 + 0.1 * seed)
        await story.leader.stop(gracefully)
        assert len(story.server.evicted) < 20
        story.leader = Leader(story.server, story.tasks)

    server = play(seed, script).server
    assert len(server.evicted) == 20
    assert all(pod["spec"]["nodeName"] for pod in server.pods())
