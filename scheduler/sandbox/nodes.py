"""Simulated nodes: Node objects with no machine behind them."""

from collections.abc import Iterable
from string import ascii_lowercase

from scheduler.kube.resources import Object
from scheduler.model.selectors import HOSTNAME, ZONE
from scheduler.sandbox.api import Api


def simulated_node(name: str, labels: dict[str, str], resources: dict[str, str]) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name} | labels},
        "spec": {},
        "status": {
            "capacity": dict(resources),
            "allocatable": dict(resources),
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
        },
    }


def simulated_nodes(count: int, zones: int) -> list[Object]:
    """Nodes `node-1` and up, dealt in turn to `zone-a` and up."""
    width = len(str(count))
    return [
        simulated_node(
            f"node-{index + 1:0{width}}",
            {ZONE: f"zone-{ascii_lowercase[index % zones]}", "kubernetes.io/os": "linux"},
            {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"},
        )
        for index in range(count)
    ]


def add_nodes(api: Api, nodes: Iterable[Object]) -> None:
    nodes = list(nodes)
    for wanted, created in zip(nodes, api.create_all(nodes), strict=True):
        # Admission adds a not-ready taint, and no node controller runs to take it off.
        taints = wanted.get("spec", {}).get("taints") or []
        if len(created["spec"].get("taints", ())) > len(taints):
            api.patch("Node", created["metadata"]["name"], {"spec": {"taints": taints}})
