"""The engine for those who only ask "what if".

`Simulator` is the controller's own scheduler, with a clock that its caller moves and with
transactions. `Assessment` is what it says of one pod. The cache, as `cluster`, is there to be read.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import takewhile
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from scheduler.cache.cluster import Reservations
from scheduler.cache.quorum import Quorum, why_alone
from scheduler.cache.view import View
from scheduler.engine.configuration import Configuration, Mode
from scheduler.engine.custom.faults import StepError
from scheduler.engine.custom.plugin import CustomPlugin, Monitor, refresh_once
from scheduler.engine.cycle.framework import PluginError, with_soft_spread
from scheduler.engine.cycle.schedule_result import Placed, Unplaced
from scheduler.engine.cycle.verdicts import PREFERENCE, unavailable
from scheduler.engine.fairness.pauses import PauseLog
from scheduler.engine.gangs import deciding
from scheduler.engine.gangs.deciding import Awaited, Shortfall
from scheduler.engine.gangs.membership import Membership
from scheduler.engine.gangs.search import GangSearch
from scheduler.engine.gangs.trial import Step, Trial
from scheduler.engine.result_cache import FailureCache
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.signature import pod_signature
from scheduler.model import devices
from scheduler.model.features import Features
from scheduler.model.gangs import Member
from scheduler.model.kinds import KINDS
from scheduler.model.pausable import finish
from scheduler.model.pod import Pod, parse_pod
from scheduler.model.wire import Json, Named, UnreadableError
from scheduler.simulation.assessment import Assessment, PlannedEviction
from scheduler.simulation.transaction import Transaction

__all__ = [
    "GROUPS",
    "PREFERENCE",
    "SEED",
    "Assessment",
    "Awaited",
    "CustomPlugin",
    "GangPlan",
    "Monitor",
    "Placed",
    "PlannedEviction",
    "PluginError",
    "Shortfall",
    "Simulator",
    "StepError",
    "Unplaced",
    "refresh_once",
    "with_soft_spread",
]

GROUPS = deciding.PLUGIN_NAME
SEED = 0
"""Ties are broken at random, from this seed."""


class GangPlan(Struct, frozen=True):
    """Where a group's missing members would go, or else why they wait."""

    members: Mapping[str, Pod] = {}
    """The members by UID, each on its node, in the order in which they are placed."""
    why: str | None = None
    message: str | None = None
    """What the members' PodScheduled condition would say."""
    remark: str = ""
    """What the condition would add about preemption, or about room that is held."""
    eviction: PlannedEviction | None = None
    """All the group's victims, wherever they run. The node is the pod's own."""
    shortfall: Shortfall | None = None
    earlier: Sequence[Step] = ()
    """The members that are placed before the pod that was asked about."""


class Simulator:
    """Takes the pods of any scheduler. The same calls give the same answers."""

    def __init__(self, configuration: Configuration, features: Features, now: float) -> None:
        self.now = now
        """The simulated time in epoch seconds. It stands still until the caller moves it."""
        self.mode = Mode(
            takes_any_pod=True, waits_are_over=True, finishes_searches=True, summarizes=False
        )
        self._rng = Random(SEED)
        self._scheduler = Scheduler(configuration, self._rng, mode=self.mode, features=features)
        self.cluster = self._scheduler.cluster
        self._transaction: Transaction | None = None
        self._failures = FailureCache(self._scheduler.framework)

    def transaction(self, *, cache_only: bool = False) -> ExitStack:
        """Begins a transaction, which is rolled back when the result is closed. They may nest.

        It restores the cache, the queue, the nominations, the clock, the mode and the random
        generator, at a cost that grows with the changes and with the length of the queue.

        With `cache_only`, changes bypass the queue, so its length costs nothing. They wake no pod,
        and nothing may be queued or run. That suits a quick `assess` of a changed cluster.
        """
        outer, now, waits_are_over = self._transaction, self.now, self.mode.waits_are_over
        rng_state = self._rng.getstate()
        transaction = self._transaction = Transaction(self._scheduler, cache_only)

        def roll_back() -> None:
            assert self._transaction is transaction, "an inner transaction is still open"
            transaction.roll_back()
            self._failures.clear()
            self._rng.setstate(rng_state)
            self._transaction, self.now, self.mode.waits_are_over = outer, now, waits_are_over

        stack = ExitStack()
        stack.callback(roll_back)
        return stack

    # Changing the cluster.

    def apply(self, kind: str, obj: Json) -> str | None:
        """Adds or updates an object. Returns what is unreadable in it, if anything."""
        if not self._is_cache_only:
            self._save(kind, obj["metadata"]["uid"])
            return self._scheduler.apply(kind, obj, self.now)
        features = self.cluster.features
        try:
            record = parse_pod(obj, features) if kind == "Pod" else KINDS[kind].parse(obj)
        except UnreadableError as error:
            return str(error)
        self.put(kind, record)
        return None

    def put(self, kind: str, record: Named) -> None:
        self._save(kind, record.uid, record)
        if not self._is_cache_only:
            self._scheduler.put(kind, record, self.now)
        elif isinstance(record, Pod):
            assert record.node_name, "a cache-only transaction cannot queue a pod"
            self.cluster.pods.put(record)
        else:
            self.cluster.stores[kind].put(record)

    def delete(self, kind: str, uid: str) -> None:
        self._save(kind, uid)
        if not self._is_cache_only:
            self._scheduler.delete(kind, uid, self.now)
        elif kind == "Pod":
            self.cluster.remove(uid)
        else:
            self.cluster.stores[kind].remove(uid)

    def take_away(self, pods: Iterable[Pod]) -> None:
        """Takes placed pods off their nodes and frees their devices. Their volumes stay bound."""
        assert self._is_cache_only, "the queue would not learn of it"
        uids, inventory = {pod.uid: None for pod in pods}, self.cluster.devices
        for uid in uids:
            self._save("Pod", uid)
            self.cluster.pods.remove(uid)
            inventory.release(uid)
        for claim in inventory.used_only_by(uids):
            self.put(devices.CLAIM, replace(claim, allocation=None, reserved_for=()))

    def assume(self, pod: Pod, node: str, reservations: Reservations) -> None:
        """Puts a pod on a node without an attempt."""
        assert self._is_cache_only, "the queue would not learn of it"
        self._save("Pod", pod.uid)
        self.cluster.assume(pod, node, reservations)

    # Letting the scheduler work.

    def run(self) -> Iterator[Placed | Unplaced]:
        """Schedules until no pod is ready. The caller deletes the victims, and may add pods."""
        assert not self._is_cache_only, "a cache-only transaction cannot undo an attempt"
        scheduler, failures = self._scheduler, self._failures
        failures.clear()
        while entry := scheduler.queue.next_ready(self.now):
            is_served = failures.can_serve(entry.pod)
            results = scheduler.attempt(entry, self.now, failures if is_served else None)
            if not is_served or any(isinstance(e, Placed) or e.nominated_node for e in results):
                failures.clear()
            yield from results

    def next_wakeup(self) -> float | None:
        """When `run` will next have work if nothing else changes. None if no pod is waiting.

        That is when a backoff ends, a gang's hold or a relaxed spread comes due, or a pod has
        waited so long that it is tried anyway.
        """
        due = self._scheduler.next_wakeup()
        return None if due is None else max(due, self.now)

    def advance_to(self, time: float) -> None:
        """Moves the clock forward. Call `run` to act on what has come due."""
        if time < self.now:
            raise ValueError(f"the clock is at {self.now}, and cannot go back to {time}")
        self.now = time

    # Asking. Nothing below changes the cluster or the queue.

    def pending(self, uid: str) -> Pod | None:
        entry = self._scheduler.queue.entries.get(uid)
        return entry.pod if entry and uid not in self.cluster.pods else None

    def nominated_node(self, pod: Pod) -> str:
        return self._scheduler.nominations.node_of(pod.uid)

    def all_pending(self) -> Iterator[Pod]:
        return filter(None, map(self.pending, self._scheduler.queue.entries))

    def may_relax(self, pod: Pod) -> bool:
        """Whether the pod's hard spread yields by now."""
        if entry := self._scheduler.queue.entries.get(pod.uid):
            return entry.may_relax(self.now, self.mode.waits_are_over)
        return self.mode.waits_are_over and pod.rules.options.relax_spread_after is not None

    def signature(self, pod: Pod) -> Hashable:
        """Equal for the pending pods that get the same verdict from the filters and preemption."""
        framework = self._scheduler.framework
        view = View(self.cluster).with_nominees(framework.nominations.layer, pod)
        plugins = framework.configuration.profile(pod.scheduler_name).filtering
        # A nominee is the one pod that its own nomination leaves room for.
        standing = pod.may_preempt, pod.gang, self.may_relax(pod), pod.nominated_node and pod.uid
        return pod_signature(pod, plugins, view), standing

    def assess(self, pod: Pod, without: Iterable[Pod] = ()) -> Assessment:
        """The pod need not be known, and may be a changed copy. Raises `PluginError`."""
        without = list(without)
        view = View(self.cluster).without(without)
        with self.cluster.devices.without({each.uid for each in without}):
            filtered = self._scheduler.framework.filter_or_relax(pod, self.may_relax(pod), view)
        return Assessment(filtered, self._scheduler, is_relaxed=filtered.pod is not pod)

    def plan_gang(self, pod: Pod) -> GangPlan | None:
        """What would become of a pending pod's group. None if the pod is placed singly."""
        scheduler = self._scheduler
        decider = deciding.GangDecider(
            scheduler.framework, scheduler.queue, self._rng, finishes_searches=True
        )
        entry = scheduler.queue.entries[pod.uid]
        with Trial(self.cluster, PauseLog(self.now)) as trial:
            decided = finish(decider.decide(entry, lambda each: self.may_relax(each.pod), trial))
        match decided:
            case deciding.Fits(steps):
                members = {step.pod.uid: replace(step.pod, node_name=step.node) for step in steps}
                earlier = list(takewhile(lambda step: step.pod.uid != pod.uid, steps))
                return GangPlan(members, earlier=earlier)
            case deciding.Waits():
                return self._waiting(pod, decided)
            case deciding.Fails(_, why):
                return GangPlan(why=why, message=why)
        return None

    def _waiting(self, pod: Pod, waits: deciding.Waits) -> GangPlan:
        eviction = None
        if (plan := waits.plan) and plan.victims:
            node = plan.nodes.get(pod.uid) or next(iter(plan.nodes.values()))
            eviction = PlannedEviction(node, plan.victims, plan.budget_violations, 0)
        message = unavailable(len(self.cluster.nodes), waits.why)
        assert pod.gang
        membership = Membership.of(pod.gang.key, self.cluster, self._scheduler.queue)
        shortfall = Shortfall.of(membership, waits)
        return GangPlan({}, waits.why, message, waits.message_suffix, eviction, shortfall)

    def gang_size(self, pod: Pod) -> int:
        """The minimum size of the pod's group, or 1 if it has none."""
        return self.size_of(pod.gang) if pod.gang else 1

    def size_of(self, gang: Member) -> int:
        return gang.size or Quorum.of(gang.key, self.cluster).gang.size

    def why_alone(self, pod: Pod) -> str | None:
        """Why a member is placed as if it had no group, if it is."""
        return why_alone(pod.gang.key, self.cluster) if pod.gang else None

    def fit_together(self, pods: Sequence[Pod]) -> list[str]:
        """A node for each of these new pods, or an empty list. Raises `PluginError`."""
        framework, rng = self._scheduler.framework, Random(SEED)
        with Trial(self.cluster, PauseLog(self.now)) as trial:
            outcome = finish(GangSearch(pods, framework, rng, trial).run())
            while outcome.unfinished:
                outcome = finish(GangSearch(pods, framework, rng, trial, outcome).run())
        return [step.node for step in outcome.steps]

    @property
    def _is_cache_only(self) -> bool:
        return self._transaction is not None and self._transaction.cache_only

    def _save(self, kind: str, uid: str, new: Named | None = None) -> None:
        """Every change to the cluster calls this first."""
        self._failures.clear()
        if self._transaction:
            self._transaction.save(kind, uid, new)
