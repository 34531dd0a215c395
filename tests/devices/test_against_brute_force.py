"""The allocator against trying every combination in order, while devices come, go and are taken."""

from collections import Counter
from itertools import combinations, product
from random import Random

import pytest

from scheduler.cache.devices.inventory import Inventory
from scheduler.cache.nodes import NodeTable
from scheduler.model.devices.claims import parse_resource_claim
from scheduler.model.devices.requests import parse_device_class
from scheduler.model.devices.slices import parse_slice
from scheduler.model.node import parse_node
from scheduler.plugins.devices.allocator import Allocator, SiteOutcome
from tests.builders import features_of, node
from tests.devices import objects as o

NODES = ("a", "b")
SIZE, MEMORY = 4, 3


def random_device(rng, pool, name):
    return {
        "pool": pool,
        "name": name,
        "model": rng.choice("xy"),
        "numa": rng.choice([0, 0, 1, 2, None]),
        "tainted": rng.random() < 0.1,
        "shareable": rng.random() < 0.15,
        "memory": rng.choice([0, 0, 0, 1, 2]) if pool in NODES else 0,
    }


def publish(pool, devices):
    def published(each):
        fields = {"allowMultipleAllocations": each["shareable"]}
        fields |= {"taints": [{"key": "k", "effect": "NoSchedule"}]} if each["tainted"] else {}
        fields |= o.consuming("card", memory=each["memory"]) if each["memory"] else {}
        numa = {} if each["numa"] is None else {"numa": each["numa"]}
        return o.device(each["name"], {"size": SIZE}, fields, model=each["model"], **numa)

    if pool not in NODES:
        return [o.device_slice(None, [*map(published, devices)], pool=pool, allNodes=True)]
    card = [o.counters("card", memory=MEMORY)]
    return [
        o.device_slice(pool, [*map(published, devices)], of=2),
        o.device_slice(pool, [], f"{pool}-counters", of=2, sharedCounters=card),
    ]


def random_claim(rng):
    def option(may_administer):
        return {
            "count": rng.choice([1, 1, 1, 2, 2, 3]),
            "model": rng.choice(["x", "y", None]),
            "size": rng.choice([None, 1, 2, 3]),
            "tolerant": rng.random() < 0.3,
            "admin": may_administer and rng.random() < 0.1,
        }

    sizes = [rng.choice([1, 1, 2]) for _ in range(rng.choice([1, 1, 2]))]
    requests = [[option(size == 1) for _ in range(size)] for size in sizes]
    listed = rng.choice([[], [], [0]])
    return {
        "requests": requests,
        "rule": rng.choice([None, None, o.same, o.distinct]),
        "on": listed,
    }


def to_object(name, claim):
    def option(each):
        fields = {"tolerations": [{"operator": "Exists"}] if each["tolerant"] else []}
        fields |= {"capacity": {"requests": {"size": each["size"]}}} if each["size"] else {}
        fields |= {"adminAccess": True} if each["admin"] else {}
        where = f"{o.attribute('model')} == '{each['model']}'" if each["model"] else ()
        return o.option(each["count"], where, **fields)

    requests = [
        {"name": f"r{n}", "exactly": option(options[0])}
        if len(options) == 1
        else o.first_of(f"r{n}", **{f"o{i}": option(each) for i, each in enumerate(options)})
        for n, options in enumerate(claim["requests"])
    ]
    rules = [claim["rule"]("numa", *(f"r{n}" for n in claim["on"]))] if claim["rule"] else []
    return o.resource_claim(name, *requests, constraints=rules)


def is_allowed(claims, picks, held):
    """`picks` and `held` are (claim, request, option, device), in the order of their taking."""
    sizes, memory, users = Counter(), Counter(), {}
    for claim, _, option, device in held + picks:
        key = (device["pool"], device["name"])
        earlier = users.setdefault(key, [])
        if device["shareable"]:
            sizes[key] += option["size"] or SIZE
        elif claim in earlier or (earlier and not option["admin"]):
            return False
        if not (device["shareable"] and earlier):
            memory[device["pool"]] += device["memory"]
        earlier.append(claim)
        if sizes[key] > SIZE or memory[device["pool"]] > MEMORY:
            return False
    for number, claim in enumerate(claims):
        on = claim["on"]
        values = [d["numa"] for c, r, _, d in picks if c == number and (not on or r in on)]
        wanted = {None: len(set(values)), o.same: 1, o.distinct: len(values)}[claim["rule"]]
        if len(set(values)) != wanted or (claim["rule"] and None in values):
            return False
    return True


def first_allocation(claims, devices, held):
    def ways(number, position, options):
        for option in options:
            suitable = [
                each
                for each in devices
                if option["model"] in (None, each["model"])
                and (option["tolerant"] or not each["tainted"])
            ]
            for chosen in combinations(suitable, option["count"]):
                picks = [(number, position, option, each) for each in chosen]
                if is_allowed([], picks, held):
                    yield picks

    every_way = product(
        *(
            ways(number, position, options)
            for number, claim in enumerate(claims)
            for position, options in enumerate(claim["requests"])
        )
    )
    flattened = ([pick for way in each for pick in way] for each in every_way)
    return next((picks for picks in flattened if is_allowed(claims, picks, held)), None)


@pytest.mark.parametrize("seed", range(4))
def test_the_allocation_is_the_first_that_brute_force_finds(seed):
    rng, features, verdicts = Random(seed), features_of("1.36"), Counter()
    for _ in range(25):
        nodes = NodeTable()
        inventory = Inventory(nodes, on_change=lambda *_: None)
        inventory.classes.put(parse_device_class(o.device_class()))
        for name in NODES:
            nodes.update(None, parse_node(node(name)))
        pools, holdings = {}, {}
        claims = [random_claim(rng) for _ in range(rng.choice([1, 1, 2]))]
        for step in range(6):
            for pool, most in (("a", 5), ("b", 5), ("shared", 2)):
                in_use = any(d["pool"] == pool for picks in holdings.values() for *_, d in picks)
                if not in_use and (not step or rng.random() < 0.2):
                    count = rng.randint(0, most)
                    pools[pool] = [random_device(rng, pool, f"d{n}") for n in range(count)]
                    for each in publish(pool, pools[pool]):
                        inventory.slices.put(parse_slice(each))
            if holdings and rng.random() < 0.25:
                uid = rng.choice(sorted(holdings))
                del holdings[uid]
                inventory.claims.remove(uid)

            objects = [to_object(f"c{step}-{n}", each) for n, each in enumerate(claims)]
            allocator = Allocator([*map(parse_resource_claim, objects)], inventory, features)
            survey, fitting = allocator.survey(), []
            held = [pick for picks in holdings.values() for pick in picks]
            for row, name in enumerate(NODES):
                picks = first_allocation(claims, pools[name] + pools["shared"], held)
                verdicts[bool(picks)] += 1
                assert survey.outcomes[row] == (SiteOutcome.FITS if picks else SiteOutcome.NO_FIT)
                if picks:
                    allocations = allocator.allocate(row, name)
                    found = [use.device[1:] for each in allocations for use in each.uses]
                    assert found == [(d["pool"], d["name"]) for *_, d in picks]
                    assert survey.preference[row] == preference(claims, picks)
                    fitting.append((picks, allocations))
            if fitting:
                picks, allocations = rng.choice(fitting)
                for number, (each, allocation) in enumerate(zip(objects, allocations, strict=True)):
                    status = {"allocation": allocation.to_json()}
                    inventory.claims.put(parse_resource_claim(each | {"status": status}))
                    uid = each["metadata"]["uid"]
                    holdings[uid] = [
                        (uid, *p[1:]) for p in picks if p[0] == number and not p[2]["admin"]
                    ]
    assert min(verdicts[True], verdicts[False]) > 30


def preference(claims, picks):
    chosen = {(claim, request): option for claim, request, option, _ in picks}
    return sum(
        8 - options.index(option)
        for (claim, request), option in chosen.items()
        if len(options := claims[claim]["requests"][request]) > 1
    )
