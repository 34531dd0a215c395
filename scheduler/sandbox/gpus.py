"""Simulated GPUs: a DeviceClass, and ResourceSlices with no driver behind them."""

from collections.abc import Iterable

from scheduler.kube.resources import Object
from scheduler.model import devices

DRIVER = "gpu.example.com"
MODELS = (("large", "80Gi"), ("small", "24Gi"))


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
