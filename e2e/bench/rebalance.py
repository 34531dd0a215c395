"""Each goal of `rebalance`, from a new process to its exit, beside the bound of its cluster."""

import json
import tempfile
from pathlib import Path

from e2e.bench import rebalance_clusters as clusters
from e2e.bench.offline import _run
from e2e.bench.settings import OURS

PODS_PER_NODE = 10
# Each goal has its flags, its cluster, and the unit of its result.
GOALS = {
    "mend": ((), lambda nodes: clusters.zone_returns(nodes, nodes * PODS_PER_NODE // 6), "moves"),
    "consolidate": (
        ("--consolidate",),
        lambda nodes: clusters.half_empty(nodes, PODS_PER_NODE),
        "nodes",
    ),
    "make-room": (
        ("--make-room", "train-0"),
        lambda nodes: clusters.scattered_gpus(nodes, PODS_PER_NODE),
        "moves",
    ),
    "drain": (("--drain", "pool=old"), clusters.old_pool, "batches"),
}


def measure(settings):
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for goal, (flags, build, unit) in GOALS.items():
            objects, bound = build(settings.nodes)
            path = Path(folder, "cluster.json")
            path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
            arguments = "rebalance", "-f", path, "-o", "json", *flags
            seconds, output = _run(settings.commits[OURS], *arguments)
            plan = json.loads(output)
            in_use = {each["spec"].get("nodeName") for each in objects if each["kind"] == "Pod"}
            result = len(in_use) - len(plan["emptiedNodes"]) if unit == "nodes" else len(plan[unit])
            figures |= {f"{goal}_s": seconds, f"{goal}_result": result, f"{goal}_bound": bound}
    return figures
