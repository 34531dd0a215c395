"""Takes the next pod from the queue and decides what becomes of it."""

from collections import Counter
from collections.abc import Collection, Sequence
from random import Random

from scheduler.cache.cluster import ClusterCache
from scheduler.engine.attempts import Attempts
from scheduler.engine.configuration import Configuration, Mode
from scheduler.engine.custom.plugin import CustomPlugin
from scheduler.engine.cycle.framework import Framework
from scheduler.engine.cycle.schedule_result import ScheduleResult
from scheduler.engine.cycle.verdicts import FilterResult
from scheduler.engine.event_handlers import EventHandlers
from scheduler.engine.fairness.pauses import Journal, ObjectChange, PauseLog
from scheduler.engine.fairness.turns import Stopwatch, Turns
from scheduler.engine.gangs.recovery import HalfBoundGangs
from scheduler.engine.nominations import Nominations
from scheduler.engine.other_schedulers.give_way import GiveWay
from scheduler.engine.preemption.post_filter import post_filter
from scheduler.engine.preemption.search import Preemption
from scheduler.engine.queueing.queue import Queue
from scheduler.engine.queueing.queued_pod import QueuedPod, State
from scheduler.engine.queueing.wakeups import Wakeups
from scheduler.engine.replacements import Replacements
from scheduler.engine.result_cache import FailureCache
from scheduler.model.features import DEFAULT_FEATURES, Features
from scheduler.model.pausable import finish
from scheduler.model.wire import Json, Named
from scheduler.plugins.interface import Change


class Scheduler:
    """`rng` breaks ties: with the same seed, the same events give the same decisions.

    `now` is in epoch seconds. Only a simulation gives a `mode`.
    """

    def __init__(
        self,
        configuration: Configuration,
        rng: Random,
        *,
        mode: Mode | None = None,
        features: Features = DEFAULT_FEATURES,
    ) -> None:
        mode = mode or Mode()
        self.configuration = configuration
        self.cluster = ClusterCache(features)
        self.queue = Queue(configuration, Wakeups(self.cluster), Journal(self.cluster))
        self.nominations = Nominations(self.cluster, self.queue.nominee_changed)
        self.framework = Framework(self.cluster, configuration, self.nominations)
        self._rng = rng
        give_way = GiveWay(self.framework, self.queue, rng)
        self.contenders = give_way.contenders
        self.replacements = Replacements(self.framework, self.queue)
        self._events = EventHandlers(
            self.cluster,
            self.queue,
            self.nominations,
            give_way,
            self.replacements,
            is_ours=lambda pod: mode.takes_any_pod or configuration.serves(pod.scheduler_name),
            keeps_owners=bool(configuration.custom_plugins),
            awaits_claims=not mode.takes_any_pod,
        )
        self._attempts = Attempts(self.framework, self.queue, self._events, give_way, rng, mode)
        self._half_bound = HalfBoundGangs(self.cluster, self.queue, self.nominations)
        self._turns = Turns(self.queue, self._attempts.steps, self._half_bound.next_member)
        for custom in configuration.custom_plugins:
            if custom.tracker:
                custom.tracker.follow(self.cluster)

    # What the API server shows.

    def apply(self, kind: str, obj: Json, now: float) -> str | None:
        """Takes in an added or changed object. Returns what is unreadable in it, if anything."""
        return self._events.apply(kind, obj, now)

    def put(self, kind: str, record: Named, now: float) -> None:
        self._events.put(kind, record, now)

    def delete(self, kind: str, uid: str, now: float) -> None:
        self._events.delete(kind, uid, now)

    def retain(self, kind: str, listed: Collection[str], now: float) -> None:
        """After a whole list: drops the objects that went while nobody was watching."""
        self._events.retain(kind, listed, now)

    def set_features(self, features: Features, now: float) -> None:
        """The cluster's release has changed. The caller then applies every pod again."""
        self.cluster.features = features
        self.queue.wake_all(now)

    def plugin_data_changed(self, custom: CustomPlugin, now: float) -> None:
        """Wakes the pods that the rule rejected, and those of which that is not known."""
        queue, profiles = self.queue, self.configuration.profiles
        others = {each.name for each in self.configuration.custom_plugins if each.has_data} - {
            custom.name
        }
        queue.journal.record(ObjectChange(Change.PLUGIN_DATA))
        if any(profile.sorter is custom for profile in profiles):
            queue.sort_again()
        waiting = (queue.entries[uid] for uid in queue.wakeups.helped_by(Change.PLUGIN_DATA))
        blamed = ((entry.pod.uid, entry.rejected_by) for entry in waiting)
        queue.wake([uid for uid, by in blamed if custom.name in by or others.isdisjoint(by)], now)

    # What became of our writes.

    def is_assumed(self, uid: str) -> bool:
        return uid in self.cluster.assumed

    def forget(self, uid: str, now: float) -> None:
        """A pod's Binding is known to have failed: frees its room and tries it again later."""
        if self.is_assumed(uid):
            node = self.cluster.pods[uid].node_name
            self._events.binding_failed(uid, now, backs_off=True)
            self._half_bound.binding_failed(uid, node, now)

    def decide_again(self, uid: str, now: float) -> None:
        """Another scheduler took the pod's place before its Binding was sent."""
        if self.is_assumed(uid):
            self._events.binding_failed(uid, now, backs_off=False)
            self._half_bound.place_lost(uid, now)

    def reservation_freed(self, plugin: str, now: float) -> None:
        """Wakes the pods that wait for what a pre-bind step held and has now given up."""
        self._events.reservation_freed(plugin, now)

    def release_failed(self, uid: str, now: float) -> None:
        """Retries a pod after a backoff: its claim was not released, so no event will wake it."""
        if (entry := self.queue.entries.get(uid)) and entry.state is State.UNSCHEDULABLE:
            self.queue.back_off(entry, now)

    def eviction_failed(self, victim: str, now: float) -> None:
        """Its preemptors decide afresh after a backoff: by then other victims may be better."""
        for uid in self.nominations.eviction_failed(victim):
            self.queue.back_off(self.queue.entries[uid], now)

    # Room that is reserved for the replacements of moved pods.

    def review_replacements(self, now: float) -> None:
        self.replacements.review(now, self._events.admit)

    def release_replacement(self, moved: str, now: float) -> None:
        self.replacements.release(moved, now, self._events.admit)

    # What is pending.

    def next_wakeup(self, events_wait: bool = False) -> float | None:
        """When a pod will be ready, even if no event comes."""
        return self.queue.next_wakeup(events_wait)

    def pending_counts(self) -> dict[str, int]:
        return self.queue.pending_counts()

    def unschedulable_counts(self) -> Counter[tuple[str, str]]:
        return self.queue.unschedulable_counts()

    # Deciding.

    def take_turn(
        self, now: float, stopwatch: Stopwatch, events_wait: bool = False
    ) -> Sequence[ScheduleResult] | None:
        """A short piece of work, and its results if it has any. None if nothing is ready.

        `events_wait` says that the caller has events that it has not handed over yet.
        """
        return self._turns.take(now, stopwatch, events_wait)

    def schedule_next(self, now: float) -> Sequence[ScheduleResult]:
        """In place of turns, a whole attempt. Nothing if no pod is ready."""
        entry = self._half_bound.next_member(now) or self.queue.next_ready(now)
        return self.attempt(entry, now) if entry else ()

    def attempt(
        self, entry: QueuedPod, now: float, failures: FailureCache | None = None
    ) -> Sequence[ScheduleResult]:
        """One result for a single pod, several for a group."""
        return list(filter(None, self._attempts.steps(entry, PauseLog(now), failures)))

    def preempt(self, filtered: FilterResult) -> Preemption | None:
        """What preemption would do for a pod that fits nowhere. None if it would not run."""
        return finish(post_filter(filtered, self.framework, self._rng))
