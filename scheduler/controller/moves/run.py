"""One MovePlan's progress, as a state machine without I/O.

    Pending --begin--> Running --every move is done--> Succeeded
       +------------------+--stop--> Stopping --uncordoned--> Stopped

    a move: start (checked and reserved) --> evicted --> its replacement is bound --> Ready

Moves start in the plan's order. One that depends on a move in flight waits, and so do all after it.
Whether a pod has been evicted is read from the cluster and never remembered, so a new leader needs
only the status.
"""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct

from scheduler.controller.evictions.gate import Outcome
from scheduler.controller.moves.checks import (
    LivePod,
    are_independent,
    belongs_to_node,
    why_illegal,
    why_it_stays,
)
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.resources import Object
from scheduler.model.move_plan import Move
from scheduler.model.move_status import MoveInFlight, Phase, PlanStatus, Replacement
from scheduler.model.pod import Pod
from scheduler.model.wire import read

EVICTION_RETRY_PAUSE = 2.0
_TEMPLATE_HASH = "pod-template-hash"


class Flight(Struct, eq=False):
    """A move that has started and is not done."""

    record: MoveInFlight
    move: Move
    pod: Pod | None
    """The pod that is moved. A new leader may find it gone."""
    awaits: str = "its eviction"
    is_evictable: bool = False
    """The API server last showed the pod in its place, with no newer sibling."""
    evict_after: float = 0.0
    replacement_name: str = ""


class PlanRun:
    """`on_moved` is told of each move that is done, and of the node that the replacement is on."""

    def __init__(
        self, plan: Object, scheduler: Scheduler, on_moved: Callable[[Move, str], None], now: float
    ) -> None:
        spec, status = plan["spec"], read(plan.get("status", {}), PlanStatus)
        self.uid: str = plan["metadata"]["uid"]
        self.name: str = plan["metadata"]["name"]
        self.scheduler_name: str = spec["schedulerName"]
        self.moves = [Move.from_json(each) for each in spec["moves"]]
        self.emptied_nodes: list[str] = spec["emptiedNodes"]
        self.timeout: int = spec["timeoutSeconds"]
        self._included: list[str] = spec["include"]
        self._parallelism: int = spec["parallelism"]
        self._scheduler, self._on_moved = scheduler, on_moved
        self.phase, self.message = status.phase, status.message
        self._started, self._done = status.started, status.done
        self.flights: list[Flight] = []
        for record in status.in_flight:
            move = self.moves[record.index]
            self._take_off(Flight(record, move, scheduler.cluster.pods.get(move.uid)), now)

    @property
    def status(self) -> PlanStatus:
        waits = [f"{each.move.pod} waits for {each.awaits}" for each in self.flights]
        message = "; ".join(waits) + "." if waits else self.message
        records = tuple(each.record for each in self.flights)
        return PlanStatus(self.phase, message, self._started, self._done, len(self.moves), records)

    def verify(self, now: float) -> None:
        """Stops a plan that is out of date, or cannot work, before it has changed anything."""
        for move in self.moves:
            if move.destination in (move.source, *self.emptied_nodes):
                self._refuse(move, f"the plan also empties {move.destination}", now)
            elif why := self._why_not_in_place(move):
                self._refuse(move, why, now)

    def is_cordoned(self) -> bool:
        nodes = self._scheduler.cluster.nodes
        return not (nodes.named(self.emptied_nodes) & ~nodes.cordoned()).any()

    def begin(self, on_emptied_nodes: Iterable[LivePod], now: float) -> None:
        """The nodes are cordoned, and these are all the pods on them."""
        planned = {move.uid for move in self.moves}
        for pod, *_ in on_emptied_nodes:
            if not (pod.uid in planned or pod.finished or pod.terminating or belongs_to_node(pod)):
                self.stop(f"{pod.node_name} cannot be emptied: the plan has no move for {pod}", now)
        if self.phase is Phase.PENDING:
            self.phase, self.message = Phase.RUNNING, ""
            self._succeed_if_done()

    def next_move(self) -> Move | None:
        """The move to `start`, if there is room for one more in flight."""
        has_room = self.phase is Phase.RUNNING and len(self.flights) < self._parallelism
        return self.moves[self._started] if has_room and self._started < len(self.moves) else None

    def start(self, live: LivePod | None, neighbours: Collection[Pod], now: float) -> bool:
        """Checks the next move and reserves its destination. False if it must wait, or stops us.

        `live` now has the move's name, and `neighbours` are what `where_to_look` finds for it.
        """
        move = self.moves[self._started]
        if live is None or (pod := live.pod).uid != move.uid or pod.terminating:
            self._refuse(move, "it is gone", now)
            return False
        if not self.may_join(move, pod):
            return False
        if why := why_it_stays(live, self._included) or self._why_not(move, pod):
            self._refuse(move, why, now)
            return False
        assert pod.owner, "A pod without a controller is guarded."
        siblings = [each for each in neighbours if each.owner and each.owner.uid == pod.owner.uid]
        selector, name = where_to_look(pod)
        record = MoveInFlight(
            index=self._started,
            pod=move.pod,
            replacement=Replacement.after(pod.owner, [pod, *siblings], name),
            deadline=float(round(now + self.timeout)),
            is_steered=self._is_ours(pod),
            selector=selector,
        )
        self._started += 1
        self._take_off(Flight(record, move, pod), now)
        return True

    def may_join(self, move: Move, pod: Pod) -> bool:
        """Whether the move may be in flight together with those that are."""
        # Nobody knows where another scheduler will place its pod, or what a user's rule reads.
        is_predictable = self._is_ours(pod) and not self._scheduler.configuration.custom_plugins
        return all(
            is_predictable
            and each.record.is_steered
            and each.pod is not None
            and not _is_same_workload(pod, each)
            and are_independent((move, pod), (each.move, each.pod))
            for each in self.flights
        )

    def observe(self, flight: Flight, pods: Collection[LivePod], now: float) -> None:
        """Takes the pods among which the move's own and its replacement are, if they exist."""
        move, expected = flight.move, flight.record.replacement
        staying = [each for each in pods if not each.pod.terminating]
        old = next((each for each in staying if each.pod.uid == move.uid), None)
        new = [each for each in staying if expected.matches(each.pod)]
        flight.is_evictable = old is not None and not new
        if old and new:
            self._refuse(move, f"its workload has changed, and has the new pod {new[0].pod}", now)
        elif old and (why := why_it_stays(old, self._included)):
            self._refuse(move, why, now)
        elif old and old.pod.owner != expected.owner:
            self._refuse(move, "it has another controller now", now)
        elif old:
            flight.pod = old.pod
        elif len(new) > 1:
            self.stop(f"The workload of {move.pod} has changed: it has {len(new)} new pods", now)
        elif new:
            self._follow_replacement(flight, new[0], now)
        elif flight.replacement_name:
            self.stop(f"The replacement of {move.pod} has been deleted", now)
        else:
            flight.awaits = "its controller to replace it"

    def expire(self, now: float) -> None:
        if late := next((each for each in self.flights if now > each.record.deadline), None):
            why = f"After {self.timeout} s, {late.move.pod} still waited for {late.awaits}"
            self.stop(why, now)

    def is_due(self, flight: Flight, now: float) -> bool:
        return flight in self.flights and flight.is_evictable and now >= flight.evict_after

    def confirm_eviction(self, flight: Flight, now: float) -> bool:
        """The last check, which the eviction gate makes just before it sends the request."""
        self.expire(now)
        if not (flight.pod and self.is_due(flight, now)):
            return False
        if why := self._why_not(flight.move, flight.pod):
            self._refuse(flight.move, why, now)
        return why is None

    def eviction_ended(self, flight: Flight, outcome: Outcome, now: float) -> None:
        flight.is_evictable = False
        if outcome.pod_is_leaving:
            flight.awaits = "its controller to replace it"
        elif outcome is Outcome.FORBIDDEN:
            self._refuse(flight.move, "the API server forbids its eviction", now)
        elif outcome is not Outcome.WITHDRAWN:
            # A budget's status lags behind its pods, so one refusal is no surprise yet.
            flight.evict_after = now + EVICTION_RETRY_PAUSE
            who = "a disruption budget" if outcome is Outcome.BLOCKED else "the API server"
            flight.awaits = f"{who} to allow its eviction"

    def stop(self, why: str, now: float) -> None:
        """Releases every reservation. The first reason is the one that is kept."""
        if self.phase in (Phase.PENDING, Phase.RUNNING):
            self.phase, self.message = Phase.STOPPING, f"{why.rstrip('.')}."
        while self.flights:
            self._scheduler.release_replacement(self.flights.pop().move.uid, now)

    def uncordoned(self, refusal: str = "") -> None:
        self.phase = Phase.STOPPED
        if refusal:
            self.message += f" Its nodes may still be cordoned: {refusal}"

    def _follow_replacement(self, flight: Flight, replacement: LivePod, now: float) -> None:
        move, pod, placed = flight.move, replacement.pod, self._scheduler.cluster.pods
        flight.replacement_name = pod.name
        if not pod.node_name:
            flight.awaits = f"{pod.name} to be placed"
            return
        if flight.record.is_steered:
            is_astray = pod.node_name != move.destination
        else:
            is_astray = pod.node_name in (move.source, *self.emptied_nodes)
        if is_astray:
            where = f"{pod.node_name}, and not on {move.destination}"
            self.stop(f"The replacement of {move.pod} landed on {where}", now)
            return
        if pod.uid in placed:
            self._scheduler.release_replacement(move.uid, now)
        if not (replacement.is_ready and pod.uid in placed):
            flight.awaits = f"{pod.name} to be Ready"
        elif move.uid in placed:
            flight.awaits = "its own termination"  # A later move may count on its room.
        else:
            self.flights.remove(flight)
            self._done += 1
            self._on_moved(move, pod.node_name)
            self._succeed_if_done()

    def _take_off(self, flight: Flight, now: float) -> None:
        self.flights.append(flight)
        move, record = flight.move, flight.record
        if record.is_steered:
            self._scheduler.replacements.reserve(
                move.uid, flight.pod, record.replacement, move.destination, now, record.deadline
            )

    def _succeed_if_done(self) -> None:
        if self._done == len(self.moves):
            self.phase, self.message = Phase.SUCCEEDED, "Every move is done."

    def _why_not(self, move: Move, pod: Pod) -> str | None:
        if not self.is_cordoned():
            return "a node that is being emptied has been uncordoned"
        why = self._why_not_in_place(move)
        return why or why_illegal(self._scheduler, pod, move, self.emptied_nodes)

    def _why_not_in_place(self, move: Move) -> str | None:
        pod = self._scheduler.cluster.pods.get(move.uid)
        if pod is None or pod.terminating or str(pod) != move.pod:
            return "it is gone"
        return None if pod.node_name == move.source else f"it is not on {move.source}"

    def _refuse(self, move: Move, why: str, now: float) -> None:
        self.stop(f"Cannot move {move.pod}: {why}", now)

    def _is_ours(self, pod: Pod) -> bool:
        return self._scheduler.configuration.serves(pod.scheduler_name)


def where_to_look(pod: Pod) -> tuple[str, str]:
    """A label selector and a name that the pod and its replacement share. Either may be empty."""
    kind = pod.owner.kind if pod.owner else ""
    if kind == "ReplicaSet" and _TEMPLATE_HASH in pod.labels:
        return f"{_TEMPLATE_HASH}={pod.labels[_TEMPLATE_HASH]}", ""
    return "", pod.name if kind == "StatefulSet" else ""


def _is_same_workload(pod: Pod, flight: Flight) -> bool:
    """The ReplicaSets of one Deployment are one workload. Their names differ only in the hash."""
    if pod.owner is None or pod.namespace != flight.move.pod.partition("/")[0]:
        return False
    ours, theirs = pod.owner, flight.record.replacement.owner
    if ours.kind == theirs.kind == "ReplicaSet" and flight.record.selector:
        return ours.name.rpartition("-")[0] == theirs.name.rpartition("-")[0]
    return ours.uid == theirs.uid
