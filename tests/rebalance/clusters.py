"""Small random clusters, and ways to ask about them."""

from random import Random

import scheduler
from e2e.bench.rebalance_clusters import apart, budget, node, replica, service, spread
from e2e.checker.moves import fits, on_node, replay
from scheduler.model.selectors import ZONE


def rebalance(objects, **flags):
    """Returns the JSON with `after`, the objects after an independent replay of the moves."""
    found = scheduler.load(*objects).rebalance(**flags).to_dict()
    return found | {"after": replay(objects, found["moves"])}


def routes(found):
    return [(each["pod"].partition("/")[2], each["to"]) for each in found["moves"]]


def pods_of(objects):
    return [each for each in objects if each["kind"] == "Pod" and "nodeName" in each["spec"]]


def nodes_of(objects):
    return [each["metadata"]["name"] for each in objects if each["kind"] == "Node"]


def random_cluster(seed, nodes=9, workloads=8, most_replicas=5, soft=True):
    """Pods lie wherever there is room, whatever their rules say."""
    rng = Random(seed)
    disks = ({"disk": rng.choice(("ssd", "hdd"))} for _ in range(nodes))
    objects = [node(f"n{n}", "abc"[n % 3], 4, labels) for n, labels in enumerate(disks)]
    free = [4000] * nodes
    for app in (f"w{number}" for number in range(workloads)):
        choices = [{}, apart(app), apart(app, ZONE), spread(app), {"nodeSelector": {"disk": "ssd"}}]
        rules, cpu = rng.choice(choices + [spread(app, hard=False)] * soft), rng.choice((2, 5, 10))
        objects += [service(app)] * (soft and rng.random() < 0.5)
        objects += [budget(app, rng.choice((0, 1, 1, 2)))] * (soft and rng.random() < 0.3)
        for index in range(rng.randint(1, most_replicas)):
            if free[row := rng.randrange(nodes)] >= 100 * cpu:
                free[row] -= 100 * cpu
                objects.append(replica(app, index, f"n{row}", 100 * cpu, **rules))
    return objects


def fewest_moves(objects, is_reached, most):
    """Tries every sequence of legal moves, with the checker's rules. None if more are needed."""
    states = {(): objects}
    for count in range(most + 1):
        if any(map(is_reached, states.values())):
            return count
        states = {
            tuple(sorted((*moved, (n, name)))): [*state[:n], on_node(pod, name), *state[n + 1 :]]
            for moved, state in (states.items() if count < most else ())
            for n, pod in enumerate(state)
            if pod["kind"] == "Pod" and "nodeName" in pod["spec"] and n not in dict(moved)
            for name in nodes_of(state)
            if name != pod["spec"]["nodeName"] and fits(state, pod, name)
        }
    return None
