"""Random interleavings of our pods and gangs with another scheduler's pods."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from scheduler.engine.cycle.schedule_result import GIVES_WAY, SCHEDULER_ERROR, Placed
from scheduler.engine.other_schedulers.contenders import LONGEST_WAIT
from tests.builders import World, node, pod
from tests.engine.other_schedulers.rivals import refused, theirs

NODES = [f"n{number}" for number in range(6)]


class Story:
    """The nodes have room for all our pods, and each of theirs could fill a node."""

    def __init__(self, seed):
        self.rng, self.numbers, self.stopwatch = Random(seed), count(), count().__next__
        self.world = World(*(node(name, cpu=100) for name in NODES), seed=seed)
        self.ours, self.theirs, self.waits = {}, [], Counter()

    def create_ours(self):
        group, size = f"g{next(self.numbers)}", self.rng.choice((0, 0, 2, 3))
        options = {"group": group, "group-size": str(size)} if size else {}
        for number in range(size + self.rng.randint(not size, 1)):
            name = f"{group}-{number}"
            self.ours[name] = pod(name, cpu=1, ours=options, priority=self.rng.randint(0, 1))
            self.world.apply(self.ours[name])

    def delete_ours(self):
        """A whole gang, since the rest of it would wait for good."""
        group = self.rng.choice([*self.ours, ""]).partition("-")[0]
        for name in [name for name in self.ours if name.startswith(f"{group}-")]:
            self.world.delete(self.ours.pop(name))

    def create_theirs(self):
        self.theirs.append(f"t{next(self.numbers)}")
        self.world.apply(theirs(self.theirs[-1], cpu=100))

    def answer_theirs(self):
        if self.theirs:
            name = self.theirs.pop(self.rng.randrange(len(self.theirs)))
            answers = theirs(name, cpu=100, status=refused("Unschedulable")), theirs(name, "other")
            self.world.apply(self.rng.choice(answers))

    def relist(self):
        self.theirs = [name for name in self.theirs if self.rng.random() < 0.7]
        listed = {f"default/{name}" for name in (*self.ours, *self.theirs)}
        self.world.scheduler.retain("Pod", listed, self.world.now)

    def lose_place(self):
        if assumed := list(self.world.cluster.assumed):
            self.world.scheduler.decide_again(self.rng.choice(assumed), self.world.now)

    def wait(self):
        self.world.now += self.rng.choice((0.01, 0.3, 2))

    def take_turn(self):
        results = self.world.scheduler.take_turn(self.world.now, self.stopwatch)
        for result in results or ():
            if not isinstance(result, Placed):
                assert result.reason != SCHEDULER_ERROR, result.message
                if result.reason == GIVES_WAY:
                    self.waits[result.pod.name] += 1
                    assert result.gave_way.deadline - result.gave_way.began <= LONGEST_WAIT
        return results is not None

    def play(self):
        events = (self.create_ours, self.delete_ours, self.create_theirs, self.answer_theirs)
        events += (self.relist, self.lose_place, self.wait, self.take_turn)
        for event in self.rng.choices(events, (2, 1, 3, 2, 0.2, 1, 3, 20), k=300):
            event()

    def settle(self):
        """With nothing but timers, since the other scheduler may never answer."""
        while (due := self.world.scheduler.next_wakeup()) is not None:
            self.world.now = max(self.world.now, due) + 0.001
            assert self.world.now < 1300, "a pod is left waiting"
            self.take_turn()


@pytest.mark.parametrize("seed", range(40))
def test_every_pod_is_placed_and_no_wait_leaves_anything_behind(seed):
    story = Story(seed)
    story.play()
    story.settle()
    assert story.waits
    assert set(story.world.cluster.assumed) == {f"default/{name}" for name in story.ours}
    assert not len(story.world.scheduler.nominations)
    story.world.scheduler.retain("Pod", (), story.world.now)
    assert not [*story.world.scheduler.give_way.contenders]
