"""Room that is reserved for the replacement of a pod that is being moved.

    reserve --> a stand-in holds the room --the replacement arrives--> it holds the room, gated
                                                                                |
              it is tried on that node first <-- it fits there, or the old pod has gone

The replacement waits because the old pod may still stand in its way while it terminates. Tried at
once, it would go to another node, or preempt. `release` ends a reservation in any state.
"""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from scheduler.cache.view import View
from scheduler.engine.cycle.framework import Framework, PluginError
from scheduler.engine.queueing.queue import Queue
from scheduler.engine.queueing.queued_pod import QueuedPod, State
from scheduler.model.move_status import Replacement
from scheduler.model.pod import Pod


class _Reservation(Struct):
    expected: Replacement
    node: str
    until: float
    holder: str = ""
    """The UID of the stand-in, and then of the replacement."""
    is_claimed: bool = False


def stand_in_for(pod: Pod) -> Pod:
    """A pending pod that asks for what the replacement of `pod` will."""
    return replace(pod, uid=f"replacement-of-{pod.uid}", node_name="", terminating=False)


class Replacements:
    """Reservations are known by the UID of the pod that is moved."""

    def __init__(self, framework: Framework, queue: Queue) -> None:
        self._framework, self._queue = framework, queue
        self._reservations: dict[str, _Reservation] = {}
        self.waiting: set[str] = set()
        """The replacements that stay gated."""
        self.stand_ins: set[str] = set()

    def __len__(self) -> int:
        return len(self._reservations)

    def reserve(
        self, uid: str, pod: Pod | None, expected: Replacement, node: str, now: float, until: float
    ) -> None:
        """`pod` is None if a new leader finds it gone. Its replacement is then only steered."""
        reservation = self._reservations[uid] = _Reservation(expected, node, until)
        if pod:
            stand_in = stand_in_for(pod)
            reservation.holder = stand_in.uid
            self.stand_ins.add(stand_in.uid)
            self._framework.nominations.hold(stand_in, node, now)
        if self._is_leaving(uid):
            for entry in list(self._queue.entries.values()):
                if entry.state is not State.ASSUMED and self.offer(entry.pod, now):
                    self._queue.remove(entry.pod.uid)
                    self._queue.put(entry.pod)  # It starts again as a gated pod.

    def offer(self, pod: Pod, now: float) -> bool:
        """Gives a pending pod of ours the reservation that was made for it, if there is one."""
        for uid, reservation in self._reservations.items():
            if reservation.is_claimed or not reservation.expected.matches(pod):
                continue
            if self._is_leaving(uid):
                self._drop_stand_in(reservation, now)
                reservation.holder, reservation.is_claimed = pod.uid, True
                self._framework.nominations.hold(pod, reservation.node, now)
                self.waiting.add(pod.uid)
                return True
        return False

    def review(self, now: float, admit: Callable[[QueuedPod, float], None]) -> None:
        """Admits the replacements that need wait no longer, and ends overdue reservations."""
        for uid, reservation in list(self._reservations.items()):
            if now > reservation.until:
                self.release(uid, now, admit)
            elif reservation.holder in self.waiting:
                entry = self._queue.entries.get(reservation.holder)
                is_gone = uid not in self._framework.cluster.pods
                if not entry or is_gone or self._fits(entry.pod, reservation.node):
                    self._end_wait(reservation.holder, now, admit)

    def release(self, uid: str, now: float, admit: Callable[[QueuedPod, float], None]) -> None:
        if reservation := self._reservations.pop(uid, None):
            self._drop_stand_in(reservation, now)
            if self._framework.nominations.is_hold(reservation.holder):
                self._framework.nominations.release(reservation.holder, now)
            self._end_wait(reservation.holder, now, admit)

    def _is_leaving(self, uid: str) -> bool:
        """Until then a new pod of the workload is one more replica, and no replacement."""
        pod = self._framework.cluster.pods.get(uid)
        return pod is None or pod.terminating

    def _fits(self, pod: Pod, node: str) -> bool:
        cluster = self._framework.cluster
        only = cluster.nodes.named([node])
        try:
            filtered = self._framework.filter(pod, View(cluster).narrowed(only))
        except PluginError:
            return False  # The pod's own attempt will report it.
        return bool((filtered.feasible & only).any())

    def _end_wait(self, uid: str, now: float, admit: Callable[[QueuedPod, float], None]) -> None:
        self.waiting.discard(uid)
        if (entry := self._queue.entries.get(uid)) and entry.state is State.GATED:
            admit(entry, now)

    def _drop_stand_in(self, reservation: _Reservation, now: float) -> None:
        if reservation.holder in self.stand_ins:
            self.stand_ins.remove(reservation.holder)
            self._framework.nominations.forget(reservation.holder, now)
