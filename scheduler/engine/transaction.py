"""What a simulation has changed, so that it can be put back."""

from collections.abc import Sequence

from scheduler.engine.scheduler import Scheduler
from scheduler.model.wire import Named


class Undo:
    """Order is put back too, since it breaks ties among nodes, domains, victims and volumes."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._cluster = scheduler, scheduler.cluster
        self._before: dict[tuple[str, str], Named | None] = {}
        self._rows = list(self._cluster.nodes)
        self._order: dict[tuple[str, str], Sequence[Named]] = {}
        """By kind, and for pods by node too."""

    def remember(self, kind: str, uid: str) -> None:
        """Call it before an object changes."""
        if (kind, uid) in self._before:
            return
        if kind == "Pod":
            pod = self._before[kind, uid] = self._cluster.pods.get(uid)
            if pod and (kind, pod.node_name) not in self._order:
                self._order[kind, pod.node_name] = self._cluster.pods.on_node(pod.node_name)
        else:
            records = self._cluster.stores[kind].by_uid
            self._before[kind, uid] = records.get(uid)
            if uid in records and kind != "Node" and (kind, "") not in self._order:
                self._order[kind, ""] = [*records.values()]

    def run(self, now: float) -> None:
        for kind, uid in self._before:
            self._scheduler.delete(kind, uid, now)
        for (kind, _), record in self._before.items():
            if record and kind == "Node":
                self._scheduler.put(kind, record, now)
        if any(kind == "Node" for kind, _ in self._before):
            self._restore_rows()
            self._cluster.nodes.renumber_domains()
        for (kind, _), records in self._order.items():
            self._restore_in_order(kind, records, now)

    def _restore_in_order(self, kind: str, records: Sequence[Named], now: float) -> None:
        """From the first that has changed, each is put last."""
        has_gap = False
        for record in records:
            is_gone = (kind, record.uid) in self._before
            original = self._before.get((kind, record.uid), record)
            has_gap = has_gap or (is_gone and original is not None)
            if has_gap and original:
                if not is_gone:
                    self._scheduler.delete(kind, record.uid, now)
                self._scheduler.put(kind, original, now)

    def _restore_rows(self) -> None:
        """A node that leaves and comes back swaps rows with the last."""
        nodes, store = self._cluster.nodes, self._cluster.stores["Node"]
        for row, node in enumerate(self._rows):
            if nodes[row].name != node.name:
                for moved in (node, nodes[row]):
                    store.remove(moved.uid)
                    store.put(moved)
