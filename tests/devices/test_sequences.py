"""Whatever happens to slices, claims and pods: no device twice, and no pod waits in vain."""

from collections import Counter
from random import Random

import pytest

from scheduler.engine.cycle.schedule_result import Placed
from tests.builders import World, node
from tests.devices import objects as o
from tests.devices.cases import IS_LARGE, allocation, user
from tests.devices.objects import device, device_slice, request, resource_claim

NODES = "abc"


class Story:
    def __init__(self, seed):
        self.rng, self.world = Random(seed), World(*map(node, NODES), seed=seed)
        self.claims, self.in_flight, self.bound = {}, {}, {}

    def publish(self):
        models = self.rng.choices(["large", "small"], k=self.rng.randint(0, 4))
        devices = [device(f"g{n}", model=each, numa=n % 2) for n, each in enumerate(models)]
        self.world.apply(device_slice(self.rng.choice(NODES), devices))

    def define_class(self):
        self.world.apply(o.device_class("gpu", *[IS_LARGE] * self.rng.randint(0, 1)))

    def create(self):
        name, rng = f"p{self.rng.getrandbits(32)}", self.rng
        wanted = request("r", rng.choice([1, 1, 2, "all"]), [IS_LARGE] * rng.randint(0, 1))
        constraints = [o.same("numa")] * ("count" in wanted["exactly"] and rng.randint(0, 1))
        self.claims[name] = resource_claim(name, wanted, constraints=constraints)
        self.world.apply(*rng.sample([self.claims[name], user(name, name=name)], 2))

    def conclude_a_binding(self):
        if self.in_flight:
            name, placed = self.in_flight.popitem()
            if self.rng.random() < 0.3:
                self.world.scheduler.forget(placed.pod.uid, self.world.now)
                return
            self.bound[name] = placed
            status = {"allocation": allocation(placed), "reservedFor": [{"uid": placed.pod.uid}]}
            self.world.apply(self.claims[name] | {"status": status})
            self.world.apply(user(name, name=name, on=placed.node))

    def end_a_pod(self):
        if self.bound:
            name = self.rng.choice(sorted(self.bound))
            del self.bound[name]
            self.world.delete(user(name=name))
            self.rng.choice([self.world.apply, self.world.delete])(self.claims.pop(name))

    def schedule(self):
        self.world.now += 11
        self.in_flight |= {n: it for n, it in self.world.run().items() if isinstance(it, Placed)}


@pytest.mark.parametrize("seed", range(12))
def test_a_story(seed):
    story = Story(seed)
    steps = [
        story.publish,
        story.define_class,
        story.create,
        story.conclude_a_binding,
        story.end_a_pod,
    ]
    for step in story.rng.choices(steps, (3, 1, 4, 6, 2), k=60):
        step()
        story.schedule()
        placed = story.in_flight | story.bound
        results = (it for each in placed.values() for it in allocation(each)["devices"]["results"])
        assert max(Counter((it["pool"], it["device"]) for it in results).values(), default=1) == 1
        for name in story.claims.keys() - placed.keys():
            assert story.world.feasible(user(name, name=name)) == []
