"""Random events among gangs and lone pods that claim devices, with and without pauses."""

from collections import Counter
from copy import deepcopy

import pytest

from tests import builders as b
from tests.devices import objects as d
from tests.engine.stories import NODES, PausedStory, Story, play


class WithDevices:
    """Each pod has a claim of its own, which is written with its Binding and goes with it."""

    def __init__(self, seed):
        super().__init__(seed)
        self.claims, self.promises_seen = {}, 0
        self.world.apply(d.device_class(), *(d.device_slice(on, d.gpus(3, numa=0)) for on in NODES))
        self.world.apply(*(b.node(name, cpu=4) for name in NODES))

    def create_pod(self):
        rng, ours = self.rng, {}
        priority, names = rng.choice((0, 1, 2)), [f"p{next(self.numbers)}"]
        if rng.random() < 0.4:
            ours = {"group": names[0], "group-size": "2"}
            ours |= rng.choice(({"group-preemption": "as-one"}, {"hold-room-after": "5s"}))
            names.append(f"p{next(self.numbers)}")
        for name in names:
            spec = {}
            if count := rng.randint(0, 2):
                constraints = rng.choice(([], [d.same("numa")]))
                claim = d.resource_claim(name, d.request("gpu", count), constraints=constraints)
                self.claims[f"default/{name}"], spec = claim, {"resourceClaims": d.uses(name)}
                self.world.apply(deepcopy(claim))
            pod = b.pod(name, cpu=rng.randint(1, 3), ours=ours, priority=priority, **spec)
            self.pods[pod["metadata"]["uid"]] = pod
            self.world.apply(deepcopy(pod))

    def delete_pod(self):
        super().delete_pod()
        for uid in self.claims.keys() - self.pods.keys():
            self.world.delete(self.claims.pop(uid))

    def change_volume(self):
        devices = d.gpus(self.rng.randint(2, 4), numa=0)
        self.world.apply(d.device_slice(self.rng.choice(NODES), devices))

    def finish_binding(self):
        for uid, placed in list(self.in_flight.items()):
            if uid in self.pods and (choices := placed.reservations.get("DynamicResources")):
                [(_, allocation)] = choices.new_allocations()
                user = {"resource": "pods", "name": placed.pod.name, "uid": uid}
                status = {"allocation": allocation.to_json(), "reservedFor": [user]}
                self.claims[uid]["status"] = status
                self.world.apply(deepcopy(self.claims[uid]))
                self.patch(uid, "spec", {"nodeName": self.in_flight.pop(uid).node})
        super().finish_binding()

    def step(self):
        super().step()
        cluster = self.scheduler.cluster
        allocations = filter(None, map(cluster.devices.allocation_of, cluster.devices.claims))
        given = Counter(use.device for each in allocations for use in each.uses)
        assert max(given.values(), default=1) == 1, "a device was given twice"
        table = cluster.devices.table(cluster.features)
        taken = {table.devices[slot].id for slot in (table.taken & table.live).nonzero()[0]}
        assert taken == {each for each in given if table.slots_of(each)}, "a trial left a trace"
        assert cluster.promises.by_uid.keys() <= {each.uid for each in self.scheduler.nominations}
        self.promises_seen += any(each.devices for each in cluster.promises.by_uid.values())


class Plain(WithDevices, Story):
    pass


class Paused(WithDevices, PausedStory):
    pass


@pytest.mark.parametrize("kind", [Plain, Paused])
@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 150), marks=pytest.mark.soak)])
def test_no_pod_waits_while_it_fits_and_no_device_is_given_twice(kind, seeds):
    stories = [kind(seed) for seed in seeds]
    for story in stories:
        play(story, steps=50)
    assert sum(story.promises_seen > 0 for story in stories) > len(seeds) / 3
