"""The pods that the reader has picked out, by namespace, workload and search."""

from collections import Counter
from collections.abc import Iterable, Sequence

from scheduler.inputs.owners import Workload
from scheduler.kube.resources import Object
from scheduler.ui.address import Address
from scheduler.ui.pods_by_node import PodsByNode, PodSummary


class Highlight:
    def __init__(self, pods_by_node: PodsByNode, address: Address) -> None:
        parts = address.workload.split("/", 2)
        self.workload = Workload(*parts) if len(parts) == 3 else None
        self.search = address.search.strip().lower()
        self._namespace = address.namespace
        self.pods = [*self._find(pods_by_node)]
        self.is_on = bool(self.workload or self.pods)
        """Whether any pods are picked, so that the others are drawn faint."""
        self.by_node = Counter(pod.node for pod in self.pods)

    def shows(self, pod: PodSummary) -> bool:
        return self._namespace in ("", pod.workload.namespace)

    def picks(self, pod: PodSummary) -> bool:
        return pod.workload == self.workload if self.workload else self.search in pod.key

    def finds(self, node: str) -> bool:
        """Whether a node is shown. All are for a workload, to show its spread."""
        return bool(self.workload) or self.search in node or node in self.by_node

    def _find(self, pods_by_node: PodsByNode) -> Iterable[PodSummary]:
        if self.workload:
            return pods_by_node.of_workload(self.workload)
        if not (search := self.search):
            return ()
        return filter(self.shows, [pod for key, pod in pods_by_node.pods.items() if search in key])


def badge(workload: Sequence[str], pods_by_node: PodsByNode) -> Object:
    kind, namespace, name = workload
    colour = pods_by_node.colours.get(Workload(kind, namespace, name), 0)
    return {"kind": kind, "namespace": namespace, "name": name, "colour": colour}
