"""The first view: the map, beside its workloads and what the reader has picked out."""

from collections import Counter
from heapq import nsmallest

from scheduler.kube.resources import Object
from scheduler.ui.address import Address
from scheduler.ui.census import Census
from scheduler.ui.views.choice import Choice, badge
from scheduler.ui.views.node_map import GROUPS_A_PAGE, NodeMap

_MOST_WORKLOADS = 40
_MOST_PODS = 30


def overview(census: Census, address: Address) -> Object:
    node_map = NodeMap(census, address)
    choice = node_map.choice
    return {
        "map": node_map.to_json(),
        "spread": _spread(census, node_map) if choice.workload else None,
        "pods": _pods(census, choice) if choice.is_on else None,
    } | _workloads(census, address.namespace, choice.search)


def _workloads(census: Census, namespace: str, search: str) -> Object:
    pending = Counter(pod.workload for pod in census.pending)
    found = [
        (workload, pods)
        for workload, pods in census.workloads()
        if namespace in ("", workload.namespace)
        and search in f"{workload.namespace}/{workload.name}"
    ]
    largest = nsmallest(_MOST_WORKLOADS, found, key=lambda each: (-each[1], each[0].name, each))
    return {
        "workloadCount": len(found),
        "workloads": [
            badge(workload, census) | {"pods": pods, "pending": pending[workload]}
            for workload, pods in largest
        ],
    }


def _spread(census: Census, node_map: NodeMap) -> Object:
    choice = node_map.choice
    assert choice.workload
    groups = [
        (value, sum(choice.by_node[node.name] for node in nodes))
        for value, nodes in node_map.groups(census.nodes.values()).items()
    ]
    if len(groups) > GROUPS_A_PAGE:
        groups.sort(key=lambda group: -group[1])
    placed = [pods for node, pods in choice.by_node.items() if node]
    return {
        "workload": badge(choice.workload, census),
        "groups": groups[:GROUPS_A_PAGE],
        "moreGroups": len(groups[GROUPS_A_PAGE:]),
        "nodes": len(placed),
        "placed": sum(placed),
        "mostOnANode": max(placed, default=0),
        "pending": choice.by_node[""],
    }


def _pods(census: Census, choice: Choice) -> Object:
    first = nsmallest(_MOST_PODS, choice.pods, key=lambda pod: (bool(pod.node), pod.name))
    return {
        "count": len(choice.pods),
        "first": [
            {"name": pod.name, "node": pod.node, "workload": badge(pod.workload, census)}
            for pod in first
        ],
    }
