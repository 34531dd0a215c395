"""A gang's preemption in small random clusters, against a search that tries everything.

The search has its own account of the rules, and uses nothing of the engine.
"""

from collections import Counter
from itertools import combinations, product
from random import Random
from typing import NamedTuple

import pytest

from scheduler.model.selectors import HOSTNAME, ZONE
from tests.builders import apart, near, node, pod, term
from tests.engine.gangs.builders import Stage, member, pod_group
from tests.engine.gangs.claims import Gpus, Volumes

PRIORITY = 2
RULES = {
    "none": {},
    "one to a host": {"affinity": apart(term("job", HOSTNAME))},
    "zone by affinity": {"affinity": near(term("job"))},
    "zone by topology": {"ours": {"required-topology": ZONE}},
}


class Running(NamedTuple):
    name: str
    node: str
    cpu: int
    priority: int
    gang: str


class Case:
    def __init__(self, seed, has_claims):
        rng = self.rng = Random(seed)
        self.cpus = {f"{rng.choice('ab')}{i}": rng.randint(2, 5) for i in range(rng.randint(2, 4))}
        self.running = list(self._fill())
        sizes = Counter(each.gang for each in self.running if each.gang)
        self.minimum = {name: rng.randint(max(size - 1, 1), size) for name, size in sizes.items()}
        self.requests = [rng.randint(1, 3) for _ in range(rng.randint(2, 3))]
        self.rule = rng.choice(list(RULES))
        kinds = rng.choice([[Gpus], [Volumes], [Gpus, Volumes]]) if has_claims else []
        self.supplies = {kind: {name: rng.randint(1, 3) for name in self.cpus} for kind in kinds}
        self.asks = {kind: [rng.choice([0, 1, 2, 2]) for _ in self.requests] for kind in kinds}

    def _fill(self):
        rng = self.rng
        priorities = {name: rng.randint(0, PRIORITY) for name in "gh"}
        for name, free in self.cpus.items():
            while free and rng.random() < 0.9:
                cpu, group = rng.randint(1, min(free, 3)), rng.choice(["", "", "g", "h"])
                priority = priorities.get(group, rng.randint(0, PRIORITY))
                yield Running(f"{group or 'lone'}-{name}-{free}", name, cpu, priority, group)
                free -= cpu

    def objects(self):
        yield from (node(name, name[0], cpu=cpu) for name, cpu in self.cpus.items())
        yield from (pod_group(name, size) for name, size in self.minimum.items())
        for name, on, cpu, priority, group in self.running:
            if group:
                yield member(group, name.partition("-")[2], on, cpu, priority=priority)
            else:
                yield pod(name, on, cpu=cpu, priority=priority)
        for kind, supply in self.supplies.items():
            yield from (each for name, n in supply.items() for each in kind.supply(name, n))
        yield from self.gang("job", RULES[self.rule])

    def gang(self, name, rules):
        yield pod_group(name, len(self.requests))
        for index, cpu in enumerate(self.requests):
            spec = dict(rules)
            for kind, asks in self.asks.items():
                claims, uses = kind.ask(f"{name}-{index}", asks[index]) if asks[index] else ((), {})
                spec |= uses
                yield from claims
            yield member(name, index, cpu=cpu, priority=PRIORITY, **spec)

    def latecomers(self):
        """A gang like the first, and small pods that ask for no cpu, so nothing but claims."""
        yield from self.gang("twin", {})
        for number, kind in enumerate(3 * list(self.asks)):
            claims, uses = kind.ask(f"small-{number}", 1)
            yield from (*claims, pod(f"small-{number}", priority=PRIORITY, **uses))

    def allows(self, nodes, gone):
        used = Counter()
        staying = ((each.node, each.cpu) for each in self.running if each.name not in gone)
        for name, cpu in (*staying, *zip(nodes, self.requests, strict=True)):
            used[name] += cpu
        return (
            all(used[name] <= cpu for name, cpu in self.cpus.items())
            and all(self._supplies(kind, nodes) for kind in self.asks)
            and (self.rule != "one to a host" or len(set(nodes)) == len(nodes))
            and ("zone" not in self.rule or len({name[0] for name in nodes}) == 1)
        )

    def _supplies(self, kind, nodes):
        asked = Counter()
        for name, count in zip(nodes, self.asks[kind], strict=True):
            asked[name] += count
        return asked <= Counter(self.supplies[kind])

    def fits_without(self, gone):
        return any(
            self.allows(each, gone) for each in product(self.cpus, repeat=len(self.requests))
        )

    def may_evict(self, gone):
        """Only pods of lower priority, and no gang is left between nothing and its minimum."""
        left = Counter(each.gang for each in self.running if each.name not in gone)
        return all(each.priority < PRIORITY for each in self.running if each.name in gone) and all(
            not 0 < left[name] < size for name, size in self.minimum.items()
        )


def check(seed, has_claims):
    """Returns whether the case needed victims."""
    case = Case(seed, has_claims)
    stage = Stage(*case.objects(), seed=seed).settle()
    victims, nominated = set(stage.evicted), stage.nominated()
    lower = {each.name for each in case.running if each.priority < PRIORITY}
    if not case.fits_without(lower):
        assert (victims, nominated, stage.bound("job")) == (set(), {}, {}), seed
        return False
    assert case.may_evict(victims), seed
    fewer = (set(some) for size in range(len(victims)) for some in combinations(victims, size))
    assert not [some for some in fewer if case.may_evict(some) and case.fits_without(some)], seed
    stage.leave()
    nodes = [node for _, node in sorted(stage.settle().bound("job").items())]
    assert len(nodes) == len(case.requests), seed
    assert case.allows(nodes, victims), seed
    assert stage.evicted == victims, seed
    return bool(victims)


def check_latecomers(seed):
    """Returns whether the first gang needed victims."""
    case = Case(seed, has_claims=True)
    stage = Stage(*case.objects(), seed=seed).settle()
    if not stage.evicted:
        return False
    stage = stage.successor() if seed % 2 else stage
    stage.apply(*case.latecomers())
    nominees = set(stage.settle().nominated())
    victims = set(stage.evicted)
    stage.leave()
    assert set(stage.settle().bound()) >= nominees >= {"job-0"}, seed
    assert stage.evicted == victims, seed
    return True


with_seeds = pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 5000), marks=pytest.mark.soak)]
)


@with_seeds
@pytest.mark.parametrize("has_claims", [False, True])
def test_no_victim_is_needless_and_no_eviction_is_without_a_placement(seeds, has_claims):
    assert sum(check(seed, has_claims) for seed in seeds) > len(seeds) / 4


@with_seeds
def test_whoever_has_evicted_is_placed_whatever_comes_while_the_victims_leave(seeds):
    assert sum(map(check_latecomers, seeds)) > len(seeds) / 4
