"""Keeps a rule's own books equal to the pods that count, through `reserve` and `unreserve`."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from weakref import ref

from msgspec import Struct
from msgspec.structs import replace

from scheduler.cache.cluster import ClusterCache
from scheduler.cache.view import View
from scheduler.engine.custom.faults import StepError
from scheduler.model.pod import Pod
from scheduler.model.wire import NO_LABELS


class ReservedPods(Struct):
    """What a rule has been told. It outlives any one engine, as the rule's books do."""

    pods: dict[str, Pod] = {}
    cluster: Callable[[], ClusterCache | None] = lambda: None
    differing: Collection[str] = ()
    """The pods that are booked as the last view had them, and not as the cache has."""
    faults: dict[str, str] = {}
    """By UID, why a pod could not be booked. A call that raised counts as not made."""


class ReserveTracker:
    """The cache's changes are passed on at once, and a view's differences when it is shown."""

    def __init__(self, ledger: ReservedPods, call: Callable[[str, Pod, str], object]) -> None:
        self._ledger = ledger
        self._call = call

    def follow(self, cluster: ClusterCache) -> None:
        cluster.observers.append(partial(self._pod_changed, ref(cluster)))
        self.show(View(cluster))

    def show(self, view: View) -> None:
        ledger, cluster, differences = self._ledger, view.cluster, view.shared_differences()
        to_check = ledger.differing
        if ledger.cluster() is not cluster:
            ledger.cluster, to_check = ref(cluster), [*ledger.pods, *ledger.faults, *cluster.pods]
        ledger.differing = differences.keys()
        if to_check or differences:
            back = {uid: cluster.pods.get(uid) for uid in to_check if uid not in differences}
            self._book(back | differences)

    def require_right(self, view: View) -> None:
        """Shows the view, and repeats the calls that raised. Raises StepError if one does again."""
        self.show(view)
        faults = self._ledger.faults
        differences = view.shared_differences() if faults else {}
        while faults:
            uid = next(iter(faults))
            self._book({uid: differences.get(uid, view.cluster.pods.get(uid))})
            if uid in faults:
                raise StepError(faults[uid])

    def fault_about(self, uid: str) -> str | None:
        return self._ledger.faults.get(uid)

    def settle(self) -> None:
        """Takes back what was only tried."""
        if cluster := self._ledger.cluster():
            self.show(View(cluster))

    def _pod_changed(self, source: Callable[[], ClusterCache | None], pod: Pod, _sign: int) -> None:
        if (cluster := source()) and cluster is self._ledger.cluster():
            self._book({pod.uid: cluster.pods.get(pod.uid)})

    def _book(self, wanted: Mapping[str, Pod | None]) -> None:
        booked, faults = self._ledger.pods, self._ledger.faults
        for uid in wanted if faults else ():
            faults.pop(uid, None)
        changed = {uid: pod for uid, pod in wanted.items() if pod is not booked.get(uid)}
        for uid in changed:
            if (old := booked.get(uid)) and self._succeeds("unreserve", old):
                del booked[uid]
        for pod in filter(None, changed.values()):
            if pod.uid not in booked and self._succeeds("reserve", pod):
                booked[pod.uid] = pod

    def _succeeds(self, step: str, pod: Pod) -> bool:
        try:
            self._call(step, _as_placed(pod), pod.node_name)
        except StepError as fault:
            self._ledger.faults[pod.uid] = f"its {step} failed for pod {pod}: {fault}"
            return False
        return True


def _as_placed(pod: Pod) -> Pod:
    """Without annotations: the cache keeps none for the placed pods that it reads at a restart."""
    return replace(pod, annotations=NO_LABELS) if pod.annotations else pod
