"""The shortcuts by which counts are made give the plain answer, and do save the work."""

from collections import Counter
from random import Random

import pytest

from scheduler.cache import queries
from scheduler.cache.measures import PodQuery, QuerySum
from scheduler.model.pausable import uninterrupted
from scheduler.model.pod import parse_pod
from scheduler.model.selectors import HOSTNAME, ZONE, LabelSelector, to_selector
from scheduler.model.wire import read
from tests.builders import World, apart, container, expression, node, pod, term
from tests.cache.terms import preferring, sparing
from tests.work import calls_of

NODES = [node(name, zone, pods=9999) for name, zone in zip("abcdef", "xxyyzz", strict=True)]


def some_selector(rng):
    def requirement():
        operator = rng.choice(["In", "NotIn", "NotIn", "Exists", "DoesNotExist"])
        values = rng.sample("123", rng.randint(1, 2)) if operator.endswith("In") else ()
        return expression(rng.choice("pqr"), operator, *values)

    return {"matchExpressions": [requirement() for _ in range(rng.randint(1, 3))]}


def some_pod(rng, name, on=None, **spec):
    labels = {key: rng.choice("123") for key in rng.sample("pqr", rng.randint(0, 3))}
    return pod(str(name), on, meta={"labels": labels}, priority=rng.randrange(2), **spec)


def some_terms(rng, count):
    keys = [ZONE, HOSTNAME, HOSTNAME, "absent"]
    return [term("", rng.choice(keys), labelSelector=some_selector(rng)) for _ in range(count)]


def some_query(rng):
    return PodQuery(None, to_selector(read(some_selector(rng), LabelSelector)))


@pytest.mark.parametrize("seed", range(40))
def test_a_count_that_events_interrupt_is_that_of_the_pods_at_its_end(seed, monkeypatch):
    monkeypatch.setattr(queries, "TRIES_IN_A_STEP", 8)
    rng = Random(seed)
    world = World(*NODES, *(some_pod(rng, n, rng.choice("abc")) for n in range(40)))
    placed = world.cluster.pods
    parts = {some_query(rng): weight for weight in (1, 2, 5)}
    query = some_query(rng) if seed % 4 else QuerySum.over(parts)

    for _ in uninterrupted(lambda: placed.column(query)):
        changed = some_pod(rng, rng.randrange(50), rng.choice("abcd"))
        rng.choice([world.apply, world.delete])(changed)

    for lowest in 0, 1:
        expected = Counter()
        for each in placed.values():
            weights = parts if isinstance(query, QuerySum) else {query: 1}
            if each.priority >= lowest:
                expected[each.node_name] += sum(n * part.of(each) for part, n in weights.items())
        assert placed.column_from_priority(query, lowest).tolist() == [
            expected[n] for n in "abcdef"
        ]
    assert placed.column(query).tolist() == placed.column_from_priority(query, 0).tolist()


def pull(carrier, subject):
    """The weights of a pod's terms that select another, by topology key. Required ones count 1."""
    weights = Counter()
    for each in carrier.rules.pod_terms:
        weights[each.topology_key] += each.selector.matches(subject.labels) * (each.weight or 1)
    return weights


def pulls_by_node(pairs):
    """Pairs of a node's name and `pull`, added up over each node's domains."""
    labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in NODES}
    return {
        name: sum(
            weights[key]
            for other, weights in pairs
            for key in own
            if labels[other][key] == own[key]
        )
        for name, own in labels.items()
    }


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("carrier", ["placed", "incoming"])
def test_terms_counted_together_act_as_each_would_alone(seed, carrier):
    rng = Random(seed)
    for rule in (lambda terms: apart(*terms)), preferring:
        many = {"affinity": rule(some_terms(rng, 40))} if carrier == "incoming" else {}
        subject = some_pod(rng, "subject", **many)
        placed = [
            some_pod(rng, n, on, **({} if many else {"affinity": rule(some_terms(rng, 3))}))
            for n, on in enumerate(rng.choices("abcdef", k=4))
        ]
        world = World(*NODES, *placed)
        world.delete(placed.pop())
        incoming = parse_pod(subject)
        raw = pulls_by_node(
            [(p.node_name, pull(p, incoming) + pull(incoming, p)) for p in map(parse_pod, placed)]
        )
        if rule is not preferring:
            assert world.feasible(subject) == [name for name in raw if not raw[name]]
            assert all(all(world.details(subject, name)) for name in raw)
        elif span := max(raw.values()) - min(raw.values()):
            scaled = {name: int(100 * ((raw[name] - min(raw.values())) / span)) for name in raw}
            assert world.scores(subject, "InterPodAffinity") == scaled


def test_placed_terms_that_differ_in_whom_they_spare_cost_a_plain_pod_as_one():
    def work(count):
        terms = [sparing(f"app{n}") for n in range(count)]
        world = World(*NODES, pod("odd", "a", affinity=preferring(terms)))
        return calls_of(world.scores, pod("plain", app="web"), "InterPodAffinity")

    work(1)
    assert work(700) < 1.1 * work(7)


def test_a_broad_selector_is_counted_from_the_few_pods_that_it_spares():
    def work(count):
        world = World(*NODES, *(pod(f"p{n}", "a", f"app{n}") for n in range(count)))
        world.feasible(pod(affinity=apart(sparing("app1"))))
        return calls_of(world.feasible, pod(affinity=apart(sparing("app2"))))

    assert work(2200) < 1.1 * work(1100)


def test_a_pod_s_host_ports_cost_in_proportion_to_their_number():
    def work(count):
        containers = [container(ports=[{"hostPort": n + 1} for n in range(count)])]
        world = World(*NODES)
        calls = calls_of(world.apply, pod("first", "a", containers=containers))
        assert world.feasible(pod(containers=containers)) == [*"bcdef"]
        return calls

    assert work(400) < 5 * work(100)
