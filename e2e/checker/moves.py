"""Replays a plan of `rebalance` on plain API objects, and checks each move when its turn comes."""

from e2e.checker import fields
from e2e.checker.conflicts import anti_affinity_terms
from e2e.checker.fields import name_of
from e2e.checker.pending import first_fit
from e2e.checker.snapshot import Snapshot


def on_node(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


def fits(objects, pod, node):
    """Says whether a pod may be placed on the node, once it has left the one that it is on."""
    cluster = Snapshot([each for each in objects if each is not pod])
    return bool(first_fit(cluster, pod, anti_affinity_terms(cluster), among=[node]))


def replay(objects, moves):
    """Returns the objects after the moves. Raises AssertionError at the first illegal one."""
    objects = list(objects)
    index = {name_of(each): n for n, each in enumerate(objects) if each["kind"] == "Pod"}
    for move in moves:
        pod = objects[index[move["pod"]]]
        assert pod["spec"]["nodeName"] == move["from"] != move["to"], f"{move} starts elsewhere"
        allowed = [each["status"]["disruptionsAllowed"] for each in budgets_of(objects, pod)]
        assert len(allowed) < 2, f"{move} has two budgets"
        assert all(allowed), f"a budget forbids {move}"
        assert fits(objects, pod, move["to"]), f"{move} breaks a hard rule"
        objects[index[move["pod"]]] = on_node(pod, move["to"])
    return objects


def budgets_of(objects, pod):
    return [
        each
        for each in objects
        if each["kind"] == "PodDisruptionBudget"
        and fields.namespace_of(each) == fields.namespace_of(pod)
        and fields.selects(each["spec"].get("selector"), fields.labels_of(pod))
    ]
