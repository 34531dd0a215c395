"""Simulated nodes and GPUs: objects with no machine or driver behind them."""

from collections.abc import Iterable
from string import ascii_lowercase

from scheduler.kube.resources import Object
from scheduler.model import devices
from scheduler.model.selectors import HOSTNAME, ZONE
from scheduler.sandbox.api import Api

DRIVER = "gpu.example.com"
MODELS = (("large", "80Gi"), ("small", "24Gi"))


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
    """Makes the nodes `node-1` and up, dealt in turn to `zone-a` and up."""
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


def simulated_gpus(node_names: Iterable[str], count: int) -> list[Object]:
    """The nodes have each model in turn, with half of the GPUs on each of two NUMA nodes."""
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}'"}}
    slices = (
        gpu_slice(name, count, *MODELS[index % len(MODELS)])
        for index, name in enumerate(node_names)
    )
    return [_object(devices.CLASS, DRIVER, {"selectors": [selector]}), *slices]


def gpu_slice(node: str, count: int, model: str, memory: str) -> Object:
    gpus = [
        {
            "name": f"gpu-{index}",
            "attributes": {
                "model": {"string": model},
                "numa": {"int": 2 * index // count},
                "driverVersion": {"version": "1.4.0"},
                "uuid": {"string": f"{node[-40:]}-{index}"},
            },
            "capacity": {"memory": {"value": memory}},
        }
        for index in range(count)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": gpus}
    return _object(devices.SLICE, f"{node}-gpus", spec)


def _object(kind: str, name: str, spec: Object) -> Object:
    return {
        "apiVersion": devices.API_VERSION,
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }
