"""The first view: the map, beside its workloads and what the reader has picked out."""

from collections import Counter
from heapq import nsmallest

from scheduler.kube.resources import Object
from scheduler.ui.address import Address
from scheduler.ui.pods_by_node import PodsByNode
from scheduler.ui.views.node_map import GROUPS_A_PAGE, Highlight, NodeMap, badge

_MOST_WORKLOADS = 40
_MOST_PODS = 30


def overview(pods_by_node: PodsByNode, address: Address) -> Object:
    node_map = NodeMap(pods_by_node, address)
    highlight = node_map.highlight
    return {
        "map": node_map.to_json(),
        "spread": _spread(pods_by_node, node_map) if highlight.workload else None,
        "pods": _pods(pods_by_node, highlight) if highlight.is_on else None,
    } | _workloads(pods_by_node, address.namespace, highlight.search)


def _workloads(pods_by_node: PodsByNode, namespace: str, search: str) -> Object:
    pending = Counter(pod.workload for pod in pods_by_node.pending)
    found = [
        (workload, pods)
        for workload, pods in pods_by_node.workloads()
        if namespace in ("", workload.namespace)
        and search in f"{workload.namespace}/{workload.name}"
    ]
    largest = nsmallest(_MOST_WORKLOADS, found, key=lambda each: (-each[1], each[0].name, each))
    return {
        "workloadCount": len(found),
        "workloads": [
            badge(workload, pods_by_node) | {"pods": pods, "pending": pending[workload]}
            for workload, pods in largest
        ],
    }


def _spread(pods_by_node: PodsByNode, node_map: NodeMap) -> Object:
    highlight = node_map.highlight
    assert highlight.workload
    groups = [
        (value, sum(highlight.by_node[node.name] for node in nodes))
        for value, nodes in node_map.groups(pods_by_node.nodes.values()).items()
    ]
    if len(groups) > GROUPS_A_PAGE:
        groups.sort(key=lambda group: -group[1])
    placed = [pods for node, pods in highlight.by_node.items() if node]
    return {
        "workload": badge(highlight.workload, pods_by_node),
        "groups": groups[:GROUPS_A_PAGE],
        "moreGroups": len(groups[GROUPS_A_PAGE:]),
        "nodes": len(placed),
        "placed": sum(placed),
        "mostOnANode": max(placed, default=0),
        "pending": highlight.by_node[""],
    }


def _pods(pods_by_node: PodsByNode, highlight: Highlight) -> Object:
    first = nsmallest(_MOST_PODS, highlight.pods, key=lambda pod: (bool(pod.node), pod.name))
    return {
        "count": len(highlight.pods),
        "first": [
            {"name": pod.name, "node": pod.node, "workload": badge(pod.workload, pods_by_node)}
            for pod in first
        ],
    }
