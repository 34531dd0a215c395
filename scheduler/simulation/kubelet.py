"""What a kubelet checks before it starts a pod. Only a pod that names its node can fail that."""

from collections.abc import Iterator

from scheduler.cache.cluster import ClusterCache
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.plugins.interface import Plugin
from scheduler.plugins.node_affinity import NodeAffinity
from scheduler.plugins.node_ports import NodePorts
from scheduler.plugins.node_resources_fit import NodeResourcesFit

# A scheduler's configuration means nothing to a kubelet, so these have their defaults.
_CHECKS: tuple[Plugin, ...] = (NodeResourcesFit(), NodePorts(), NodeAffinity())


def kubelet_objection(pod: Pod, cluster: ClusterCache) -> str | None:
    """Why the kubelet would fail a pod that the cache already holds on an existing node."""
    why = next(_objections(pod, cluster), None)
    return (
        why and f"The pod names its node, and the kubelet of {pod.node_name} would fail it: {why}"
    )


def _objections(pod: Pod, cluster: ClusterCache) -> Iterator[str]:
    row, view = cluster.nodes.rows[pod.node_name], View(cluster).without([pod])
    for check in _CHECKS:
        for rejection in check.filter(pod, view):
            if rejection.nodes[row]:
                yield rejection.describe(row)
    for taint in cluster.nodes[row].taints:
        if taint.effect == "NoExecute" and not taint.tolerated_by(pod.tolerations):
            yield f"the pod does not tolerate {taint}"
