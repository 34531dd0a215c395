"""A cached result is exactly the plain one, whatever happens between two replicas."""

from collections import Counter
from copy import deepcopy
from itertools import count, islice
from random import Random

import pytest
from msgspec import defstruct

from scheduler.cache import pods as changes
from scheduler.cache import queries
from scheduler.cache.view import View
from scheduler.engine.cycle.schedule_result import Placed
from scheduler.engine.preemption import search
from scheduler.engine.preemption.post_filter import post_filter
from scheduler.engine.profile import Profile
from scheduler.engine.result_cache import CachedResult, CacheKey, ResultCache
from scheduler.model.pausable import finish
from scheduler.model.pod import parse_pod
from scheduler.model.rules import SpreadConstraint
from scheduler.model.selectors import HOSTNAME, ZONE
from scheduler.plugins.node_resources_fit import NodeResourcesFit
from scheduler.plugins.pod_topology_spread import PodTopologySpread
from tests import builders as b

APPS = ("a", "b", "c")
KEYS = (ZONE, HOSTNAME, "rack")
PROFILES = (
    None,
    None,
    b.profile_with(NodeResourcesFit("MostAllocated")),
    b.profile_with(PodTopologySpread((SpreadConstraint(ZONE, 1, hard=True),))),
)
GANG = {"ours": {"group": "g", "group-size": "2", "group-preemption": "as-one"}}
CROWDED_RULES = ({}, {}, {"affinity": b.apart(b.term("b", HOSTNAME))})


def random_rules(rng):
    def term():
        shunned = {"matchExpressions": [b.expression("app", "NotIn", rng.choice(APPS))]}
        fields = rng.choice(
            [{}] * 4
            + [{"labelSelector": shunned}, {"namespaceSelector": {"matchLabels": {"team": "x"}}}]
        )
        return b.term(rng.choice(APPS), rng.choice(KEYS)) | fields

    def spread():
        fields = rng.choice(
            [{}, {"minDomains": 3}, {"nodeTaintsPolicy": "Honor"}, {"matchLabelKeys": ["hash"]}]
        )
        app, key, hard = rng.choice(APPS), rng.choice(KEYS), rng.random() < 0.7
        return b.spread(app, key, rng.randint(1, 2), hard, **fields)

    sides = ("podAffinity", "podAntiAffinity")
    choices = [
        {},
        {"affinity": b.near(*(term() for _ in range(rng.randint(1, 2))))},
        {"affinity": b.apart(term())},
        {"affinity": b.apart(b.term(rng.choice(APPS), HOSTNAME))},
        {"affinity": b.apart(b.term("a")), "ours": {"max-per-domain": f"{ZONE}=3"}},
        {"affinity": b.rather(sides[0], 7, term()) | b.rather(sides[1], 50, term())},
        {"affinity": b.rather(rng.choice(sides), 29, term())},
        {"affinity": b.rather(sides[1], 3, term()), "ours": {"preferences": "strict"}},
        {"affinity": b.prefers_nodes((5, b.expression("rack", "In", "r1")))},
        {"topologySpreadConstraints": [spread() for _ in range(rng.randint(1, 2))]},
        {"nodeSelector": {"rack": "r0"}},
        {"tolerations": [{"operator": "Exists"}]},
        {"containers": [b.container(ports=[{"hostPort": 80}], cpu="500m")]},
        {"volumes": b.mounts("data")},
    ]
    rules = rng.choice(choices) | rng.choice(choices)
    if rng.random() < 0.2:
        rules["ours"] = {"group": str(rng.random()), "group-size": "4"}
    return {"cpu": rng.choice((None, "500m", 1, 2)), "priority": rng.choice((0, 0, 1, 2))} | rules


class Twins:
    """Two schedulers that get the same events. Only the first keeps results."""

    def __init__(self, seed):
        rng = self.rng = Random(seed)
        fixed = b.storage_class(), b.claim("data", volume="v"), b.volume("v")
        how = {"profile": rng.choice(PROFILES), "release": rng.choice(("1.31", "1.34", "1.37"))}
        self.worlds = [b.World(*fixed, seed=seed, **how) for _ in range(2)]
        self.workloads = [(rng.choice(APPS), random_rules(rng)) for _ in range(4)]
        self.pods, self.numbers = {}, count()
        for index in range(9):
            self.change_node(index)

    def apply(self, obj):
        for world in self.worlds:
            world.apply(deepcopy(obj))

    def delete(self, obj):
        for world in self.worlds:
            world.delete(obj)

    def change_node(self, index=None):
        rng = self.rng
        taint = {"key": "t", "effect": rng.choice(("NoSchedule", "PreferNoSchedule"))}
        node = b.node(
            f"n{rng.randrange(10) if index is None else index}",
            rng.choice(("x", "y", "z", "x", "y", None)),
            {"rack": f"r{rng.randrange(3)}"},
            cpu=rng.choice((2, 3, 4)),
            taints=[taint] * (rng.random() < 0.1),
        )
        (self.delete if index is None and rng.random() < 0.3 else self.apply)(node)

    def change_surroundings(self):
        rng, selector = self.rng, {"app": self.rng.choice(APPS)}
        allowed = {"disruptionsAllowed": rng.randrange(2)}
        budget = {"spec": {"selector": {"matchLabels": selector}}, "status": allowed}
        changed = [
            b.namespace("default", team=rng.choice("xy")),
            b.obj("Service", "s", spec={"selector": selector}),
            b.obj("PodDisruptionBudget", "b", **budget),
            b.volume("v", on=rng.choice((None, "n1"))),
        ]
        self.apply(rng.choice(changed))

    def add_replicas(self):
        app, rules = self.rng.choice(self.workloads)
        for _ in range(self.rng.randint(1, 4)):
            name = f"p{next(self.numbers)}"
            labels = {"app": app, "name": name, "hash": self.rng.choice("hhhi")}
            self.pods[name] = b.pod(name, labels=labels, **deepcopy(rules))
            self.apply(self.pods[name])

    def change_pod(self):
        if self.pods:
            pod = self.pods[self.rng.choice(list(self.pods))]
            part, change = self.rng.choice(
                [
                    ("metadata", {"labels": {"app": self.rng.choice(APPS)}}),
                    ("metadata", b.TERMINATING),
                    *[("status", {"startTime": f"2026-01-0{self.rng.randint(1, 9)}T00:00:00Z"})]
                    * 3,
                ]
            )
            pod[part] |= change
            self.apply(pod)

    def delete_pod(self):
        if self.pods:
            self.delete(self.pods.pop(self.rng.choice(list(self.pods))))

    def step(self, monkeypatch):
        often = [self.add_replicas, self.change_pod, self.delete_pod] * 6
        self.rng.choice([*often, self.change_node, self.change_surroundings])()
        keeping, plain = self.worlds
        keeping.now = plain.now = keeping.now + 1
        decided = keeping.run()
        with monkeypatch.context() as patch:
            patch.setattr(CacheKey, "of", lambda *_: None)
            assert list(map(told, decided.values())) == list(map(told, plain.run().values()))
        for name, result in decided.items():
            if isinstance(result, Placed):
                self.pods[name]["spec"]["nodeName"] = result.node
                self.apply(self.pods[name])
        for result in decided.values():
            for victim in getattr(result, "victims", ()):
                if victim.name in self.pods and self.rng.random() < 0.8:
                    self.delete(self.pods.pop(victim.name))


class CrowdedTwins(Twins):
    """The nodes are kept full, so the replicas must preempt."""

    def __init__(self, seed):
        super().__init__(seed)
        for index, (app, rules) in enumerate(self.workloads):
            own = rules if index == 0 else self.rng.choice(CROWDED_RULES)
            self.workloads[index] = app, own | {"cpu": 1 + index % 2, "priority": 5 + index // 2}

    def step(self, monkeypatch):
        for node in self.worlds[0].cluster.nodes:
            placed = self.worlds[0].cluster.pods.on_node(node.name)
            if sum(pod.request.amounts.get("cpu", 0) for pod in placed) < node.allocatable["cpu"]:
                self.fill(node.name)
        super().step(monkeypatch)

    def fill(self, node):
        name, rng = f"p{next(self.numbers)}", self.rng
        own = rng.choice([{}] * 8 + [GANG, {"affinity": b.apart(b.term("a", HOSTNAME))}])
        self.pods[name] = b.pod(name, node, rng.choice(APPS), 1, priority=rng.randrange(2), **own)
        self.apply(self.pods[name])


def told(result):
    if isinstance(result, Placed):
        return result.pod.name, result.node, result.summary
    return (
        result.pod.name,
        result.message,
        result.nominated_node,
        result.victims,
        result.equal_nodes,
    )


@pytest.fixture
def uses(monkeypatch):
    counts = Counter()

    def count_calls(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: counts.update([name]) or real(*args))

    count_calls(CachedResult, "rank")
    count_calls(search.VictimCache, "select")
    return counts


def play(story, seeds, monkeypatch, steps=50):
    for seed in seeds:
        twins = story(seed)
        for _ in range(steps):
            twins.step(monkeypatch)


def test_placements_are_those_of_the_plain_plugins(monkeypatch, uses):
    play(Twins, range(20), monkeypatch)
    assert uses["rank"] > 150


def test_victims_are_those_of_a_search_afresh(monkeypatch, uses):
    play(CrowdedTwins, range(8), monkeypatch, steps=20)
    assert uses["select"] > 30


def test_it_holds_while_logs_overflow_and_counts_are_dropped(monkeypatch):
    monkeypatch.setattr(changes, "MOST_ROWS", 7)
    monkeypatch.setattr(changes, "MOST_CACHED", 2)
    monkeypatch.setattr(queries, "QUERY_BYTES", 1)
    play(Twins, range(100, 104), monkeypatch, steps=30)


def test_a_further_replica_does_not_run_the_plain_plugins():
    plain_runs = []

    class Recording:
        __slots__ = ()

        def filter(self, pod, view):
            plain_runs.append(pod.name)
            return super().filter(pod, view)

        def score(self, pod, view, feasible):
            plain_runs.append(pod.name)
            return super().score(pod, view, feasible)

    recording = {
        plugin.__name__: defstruct(plugin.__name__, [], bases=(Recording, plugin), frozen=True)()
        for plugin in (NodeResourcesFit, PodTopologySpread)
    }
    profile = Profile(filters=Profile().filters | recording, scorers=Profile().scorers | recording)
    rules = {
        "affinity": b.rather("podAntiAffinity", 50, b.term("web", HOSTNAME)),
        "topologySpreadConstraints": [b.spread("web")],
    }
    world = b.World(*(b.node(f"n{n}", f"z{n % 3}") for n in range(9)), profile=profile)
    world.apply(*(b.pod(f"web-{index}", app="web", cpu=1, **rules) for index in range(9)))
    assert len(set(world.place().values())) == 9
    assert set(plain_runs) == {"web-0", "web-1"}


def test_no_result_is_kept_for_pods_that_each_have_a_request_of_their_own(uses):
    world = b.World(b.node("a"), b.node("b"))
    world.apply(*(b.pod(f"job-{index}", cpu=f"{100 + index}m") for index in range(5)))
    assert (len(world.place()), uses["rank"]) == (5, 0)


def test_a_term_that_is_placed_between_two_replicas_repels_the_second():
    world = b.World(b.node("large", cpu=64), b.node("small"))
    world.apply(*(b.pod(f"web-{index}", app="web", cpu=1) for index in range(3)))
    assert set(world.place().values()) == {"large"}
    world.apply(b.pod("shy", "large", affinity=b.apart(b.term("web", HOSTNAME))))
    world.apply(b.pod("web-3", app="web", cpu=1))
    assert world.place() == {"web-3": "small"}


def running(name, day, **fields):
    """On a node of its name. Of equal victims, the one that started last goes."""
    return b.pod(name, name, cpu=4, status={"startTime": f"2026-01-0{day}T00:00:00Z"}, **fields)


def preempts_on(world, name):
    world.apply(b.pod(name, cpu=4, priority=9))
    return world.run()[name].nominated_node


def test_a_victim_that_starts_between_two_preemptors_is_weighed_anew():
    world = b.World(*map(b.node, "abc"), running("a", 5), running("b", 2), running("c", 1))
    assert preempts_on(world, "first") == "a"
    world.apply(running("c", 3))
    assert preempts_on(world, "second") == "c"


def test_a_member_is_weighed_anew_when_a_fellow_elsewhere_leaves():
    gang_members = [b.pod(f"fellow-{index}", "small", **GANG) for index in range(2)]
    world = b.World(*map(b.node, "abc"), b.node("small", cpu=1), *gang_members)
    world.apply(running("a", 5), running("b", 3, **GANG), running("c", 1))
    assert preempts_on(world, "first") == "a"
    world.delete(gang_members[0])
    assert preempts_on(world, "second") == "c"


@pytest.mark.parametrize("steps", range(1, 5))
def test_a_paused_search_leaves_no_outdated_victims_for_later_ones(monkeypatch, steps):
    monkeypatch.setattr(search, "FEW_NODES", 0)
    world = b.World(*map(b.node, "abc"), running("a", 1), running("b", 2), running("c", 3))

    def preempting(name):
        filtered = world.filtered(b.pod(name, cpu=4, priority=9))
        return post_filter(filtered, world.scheduler.framework)

    paused = preempting("first")
    assert len([*islice(paused, steps)]) == steps
    world.delete(running("c", 3))
    world.apply(b.pod("successor", "c", cpu=4))
    next(preempting("second"))
    finish(paused)
    assert [victim.name for victim in finish(preempting("third")).best[0].victims] == ["successor"]


def test_a_nominee_whose_requests_are_unreadable_closes_its_node_to_no_replica():
    unreadable = {"cpu": "1" * 400, "priority": 9}
    world = b.World(b.node("a"), b.node("b"), b.pod("placed", "a", **unreadable))
    nominee = b.pod("nominee", status={"nominatedNodeName": "b"}, **unreadable)
    world.apply(nominee | {"spec": nominee["spec"] | {"schedulerName": "another"}})
    replica, view = parse_pod(b.pod("web")), View(world.cluster)
    last_results = ResultCache(world.scheduler.framework)
    kept = last_results.fit(replica, view, has_replicas=True)
    assert kept
    assert world.cluster.nodes.names(kept.filtered.feasible) == ["b"]
    assert world.feasible(b.pod("web")) == ["b"]


def test_a_term_that_selects_only_an_earlier_replica_does_not_score_a_later_one():
    blocker = b.pod("blocker", "large", cpu=64)
    world = b.World(b.node("large", cpu=64), b.node("small"), blocker)
    world.apply(*(b.pod(name, app=name, cpu=1) for name in ("first", "second")))
    assert set(world.place().values()) == {"small"}
    world.delete(blocker)
    world.apply(
        b.pod("fond", "small", affinity=b.rather("podAffinity", 100, b.term("second", HOSTNAME)))
    )
    world.apply(b.pod("third", app="third", cpu=1))
    assert world.place() == {"third": "large"}
