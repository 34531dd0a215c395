"""The engine for those who only ask. The advisor knows no other way in.

`Simulator` is the controller's own scheduler with a clock that stands still, and `Assessment` is
what it says of one pod. The cache, as `cluster`, is there to be read.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from scheduler.cache.view import View
from scheduler.engine.assessment import Assessment, Eviction
from scheduler.engine.configuration import Configuration
from scheduler.engine.custom.faults import RuleError
from scheduler.engine.custom.rule import CustomRule, Monitor, refresh_once
from scheduler.engine.filter_result import unavailable
from scheduler.engine.framework import PluginError, with_soft_spread
from scheduler.engine.groups import deciding
from scheduler.engine.groups.membership import Membership
from scheduler.engine.groups.search import GroupSearch
from scheduler.engine.groups.shortfall import Awaited, Shortfall
from scheduler.engine.groups.standing import Standing, why_alone
from scheduler.engine.groups.trial import Step, Trial
from scheduler.engine.last_failures import LastFailures
from scheduler.engine.meanwhile import Meanwhile
from scheduler.engine.ranking import PREFERENCE
from scheduler.engine.schedule_result import Placed, Unplaced
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.transaction import Undo
from scheduler.model.features import Features
from scheduler.model.groups.member import Member
from scheduler.model.pausable import finish
from scheduler.model.pod import Pod
from scheduler.model.wire import Json, Named

__all__ = [
    "GROUPS",
    "PREFERENCE",
    "Assessment",
    "Awaited",
    "CustomRule",
    "Eviction",
    "GroupPlan",
    "Monitor",
    "Placed",
    "PluginError",
    "RuleError",
    "Shortfall",
    "Simulator",
    "Unplaced",
    "refresh_once",
    "with_soft_spread",
]

GROUPS = deciding.PLUGIN_NAME
_SEED = 0


class GroupPlan(Struct, frozen=True):
    """Where a group's missing members would go, or else why they wait."""

    members: Mapping[str, Pod] = {}
    """By UID, each on its node, in the order of their placing."""
    why: str | None = None
    message: str | None = None
    """What their condition would say."""
    remark: str = ""
    """What it would add, on preemption or on room that is held."""
    eviction: Eviction | None = None
    """All the group's victims, wherever they run. The node is the pod's own."""
    shortfall: Shortfall | None = None


class Simulator:
    """Takes the pods of any scheduler. The same calls give the same answers.

    Unless `waits_are_over`, a hard spread yields only for a pod that has really waited its time.
    """

    def __init__(
        self,
        configuration: Configuration,
        features: Features,
        now: float,
        waits_are_over: bool = True,
    ) -> None:
        self._now, self._rng = now, Random(_SEED)
        self._scheduler = Scheduler(
            configuration,
            self._rng,
            takes_any_pod=True,
            waits_are_over=waits_are_over,
            finishes_searches=True,
            summarizes=False,
            features=features,
        )
        self._waits_are_over = waits_are_over
        self._trials: list[Undo] = []
        self._failures = LastFailures(self._scheduler.framework)
        self.cluster = self._scheduler.cluster

    # Changing the cluster.

    def apply(self, kind: str, obj: Json) -> str | None:
        """Returns what is unreadable in the object, if anything."""
        self._remember(kind, obj["metadata"]["uid"])
        return self._scheduler.apply(kind, obj, self._now)

    def put(self, kind: str, record: Named) -> None:
        self._remember(kind, record.uid)
        self._scheduler.put(kind, record, self._now)

    def delete(self, kind: str, uid: str) -> None:
        self._remember(kind, uid)
        self._scheduler.delete(kind, uid, self._now)

    def run(self) -> Iterator[Placed | Unplaced]:
        """Schedules until no pod is ready. The caller deletes the victims, and may add pods."""
        scheduler, failures = self._scheduler, self._failures
        failures.clear()
        while entry := scheduler.queue.next_ready(self._now):
            is_served = failures.can_serve(entry.pod)
            results = scheduler.attempt(entry, self._now, failures if is_served else None)
            if not is_served or any(isinstance(e, Placed) or e.nominated_node for e in results):
                failures.clear()
            yield from results

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undoes all that is done inside, at the cost of what was done. No pod may be pending."""
        assert not self._scheduler.queue.entries, "a pending pod's attempts cannot be undone"
        rng_state = self._rng.getstate()
        self._trials.append(Undo(self._scheduler))
        try:
            yield
        finally:
            self._trials.pop().run(self._now)
            self._rng.setstate(rng_state)

    def set_time(self, now: float, waits_are_over: bool) -> None:
        """For the next question. `run` goes by the `waits_are_over` that it was made with."""
        self._now, self._waits_are_over = now, waits_are_over

    @contextmanager
    def substituting(self, old: Sequence[Pod], new: Sequence[Pod] = ()) -> Iterator[None]:
        """For assessing with some placed pods gone, or changed. It wakes nobody."""
        pods = self.cluster.pods
        for pod in old:
            self._remember("Pod", pod.uid)
            pods.remove(pod.uid)
        for pod in new:
            pods.put(pod)
        try:
            with self.cluster.devices.without({pod.uid for pod in old}):
                yield
        finally:
            for pod in new:
                pods.remove(pod.uid)
            for pod in old:
                pods.put(pod)

    @contextmanager
    def supposing(self, kind: str, changed: Named) -> Iterator[None]:
        """For assessing with one object other than a pod changed. It wakes nobody."""
        store = self.cluster.stores[kind]
        original = store.by_uid[changed.uid]
        store.put(changed)
        try:
            yield
        finally:
            store.put(original)

    @contextmanager
    def assuming(self) -> Iterator[Callable[[Pod], Assessment | None]]:
        """Gives a function that puts an unknown pod on its best node, or says why it has none.

        The pods preempt nothing, wake nobody, and are gone afterwards.
        """
        framework, rng, assumed = self._scheduler.framework, Random(_SEED), []

        def place(pod: Pod) -> Assessment | None:
            filtered = framework.filter_or_relax(pod, self.may_relax(pod))
            assessment = Assessment(filtered, self._scheduler, is_relaxed=filtered.pod is not pod)
            if not assessment.feasible.any():
                return assessment
            row = assessment.ranking().choose(rng)
            self.cluster.assume(
                pod, self.cluster.nodes.name(row), framework.reservations(filtered, row)
            )
            assumed.append(pod.uid)
            return None

        try:
            yield place
        finally:
            for uid in assumed:
                self.cluster.forget(uid)

    # Asking. Nothing below leaves a trace.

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
            return entry.may_relax(self._now, self._waits_are_over)
        return self._waits_are_over and pod.rules.options.relax_spread_after is not None

    def assess(self, pod: Pod, without: Iterable[Pod] = ()) -> Assessment:
        """The pod need not be known, and may be a changed copy. Raises `PluginError`."""
        without = list(without)
        view = View(self.cluster).without(without)
        with self.cluster.devices.without({each.uid for each in without}):
            filtered = self._scheduler.framework.filter_or_relax(pod, self.may_relax(pod), view)
        return Assessment(filtered, self._scheduler, is_relaxed=filtered.pod is not pod)

    @contextmanager
    def planning_group(self, pod: Pod) -> Iterator[GroupPlan | None]:
        """For a pending pod; None if it is placed singly.

        Inside, the cluster is as the pod would meet it: with the members that go before it.
        """
        scheduler = self._scheduler
        decider = deciding.GroupDecider(
            scheduler.framework, scheduler.queue, self._rng, finishes_searches=True
        )
        entry, plan = scheduler.queue.entries[pod.uid], None
        with Trial(self.cluster, Meanwhile(self._now)) as trial:
            decided = finish(decider.decide(entry, lambda each: self.may_relax(each.pod), trial))
        earlier: list[Step] = []
        match decided:
            case deciding.Fits(steps):
                plan = GroupPlan({s.pod.uid: replace(s.pod, node_name=s.node) for s in steps})
                earlier += takewhile(lambda step: step.pod.uid != pod.uid, steps)
            case deciding.Waits():
                plan = self._waiting(pod, decided)
            case deciding.Fails(_, why):
                plan = GroupPlan(why=why, message=why)
        for step in earlier:
            self.cluster.assume(step.pod, step.node, step.reservations)
        try:
            yield plan
        finally:
            for step in earlier:
                self.cluster.forget(step.pod.uid)

    def _waiting(self, pod: Pod, waits: deciding.Waits) -> GroupPlan:
        eviction = None
        if (plan := waits.plan) and plan.victims:
            node = plan.nodes.get(pod.uid) or next(iter(plan.nodes.values()))
            eviction = Eviction(node, plan.victims, plan.budget_violations, 0)
        message = unavailable(len(self.cluster.nodes), waits.why)
        assert pod.group
        membership = Membership.of(pod.group.key, self.cluster, self._scheduler.queue)
        shortfall = Shortfall.of(membership, waits)
        return GroupPlan({}, waits.why, message, waits.postscript, eviction, shortfall)

    def group_size(self, pod: Pod) -> int:
        """The minimum of the pod's group. 1 for a lone pod."""
        return self.size_of(pod.group) if pod.group else 1

    def size_of(self, group: Member) -> int:
        return group.size or Standing.of(group.key, self.cluster).gang.size

    def why_alone(self, pod: Pod) -> str | None:
        """For a member that is placed as if it had no group."""
        return why_alone(pod.group.key, self.cluster) if pod.group else None

    def fit_together(self, pods: Sequence[Pod]) -> list[str]:
        """A node for each of some unknown pods, or none at all. Raises `PluginError`."""
        framework, rng = self._scheduler.framework, Random(_SEED)
        with Trial(self.cluster, Meanwhile(self._now)) as trial:
            outcome = finish(GroupSearch(pods, framework, rng, trial).run())
            while outcome.unfinished:
                outcome = finish(GroupSearch(pods, framework, rng, trial, outcome).run())
        return [step.node for step in outcome.steps]

    def _remember(self, kind: str, uid: str) -> None:
        """Comes before every change."""
        self._failures.clear()
        if self._trials:
            self._trials[-1].remember(kind, uid)
