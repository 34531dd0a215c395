"""Keeps the cache, the queue and the nominations in step with the API server's events."""

from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from scheduler.cache.cluster import CONTROLLER_KINDS, ClusterCache, Reservations
from scheduler.engine.fairness.pauses import ObjectChange, PodChange
from scheduler.engine.nominations import Nominations
from scheduler.engine.other_schedulers.give_way import GiveWay
from scheduler.engine.profile import BUILT_IN
from scheduler.engine.queueing.queue import Queue
from scheduler.engine.queueing.queued_pod import QueuedPod, State, asks_differently
from scheduler.engine.queueing.wakeups import VOLUME_CLAIM, Topic, node_changes, topic_of
from scheduler.engine.replacements import Replacements
from scheduler.model.devices.claims import ResourceClaim
from scheduler.model.gangs import FINISHED_POD, FinishedPod, PodGroup
from scheduler.model.kinds import KINDS
from scheduler.model.node import Node
from scheduler.model.pod import Pod, parse_pod
from scheduler.model.wire import Json, Named, UnreadableError, read_metadata
from scheduler.plugins.devices.demand import is_being_made
from scheduler.plugins.interface import Change
from scheduler.plugins.optional_features import DEVICES

_CHANGE_OF_KIND = {
    "Namespace": Change.NAMESPACE_LABELS,
    "PodDisruptionBudget": Change.NOTHING,
    "StorageClass": Change.STORAGE | Change.STORAGE_CLASSES,
    **dict.fromkeys(("Service", *CONTROLLER_KINDS), Change.POD_SELECTIONS),
}


class EventHandlers:
    """Events may repeat, and only those of one UID come in order."""

    def __init__(
        self,
        cluster: ClusterCache,
        queue: Queue,
        nominations: Nominations,
        give_way: GiveWay,
        replacements: Replacements,
        is_ours: Callable[[Pod], bool],
        awaits_claims: bool,
        keeps_owners: bool,
    ) -> None:
        self._cluster = cluster
        self._queue = queue
        self._nominations = nominations
        self._give_way = give_way
        self._replacements = replacements
        self._is_ours = is_ours
        self._awaits_claims = awaits_claims
        self._keeps_owners = keeps_owners
        """Of placed pods, which only users' rules read."""

    def apply(self, kind: str, obj: Json, now: float) -> str | None:
        try:
            record = (
                parse_pod(obj, self._cluster.features) if kind == "Pod" else KINDS[kind].parse(obj)
            )
        except UnreadableError as error:
            # A pod's last readable state still holds its room. Anything else counts as absent.
            if kind != "Pod":
                self.delete(kind, str(obj.get("metadata", {}).get("uid")), now)
            return str(error)
        if self._keeps_owners and isinstance(record, Pod) and record.node_name:
            record = replace(record, owner=read_metadata(obj).controller)
        self.put(kind, record, now)
        return record.unreadable if isinstance(record, Pod) else None

    def put(self, kind: str, record: Named, now: float) -> None:
        if not isinstance(record, Pod):
            self._object_changed(kind, *self._cluster.stores[kind].put(record), now)
        elif record.finished:
            self.delete(kind, record.uid, now)
        elif record.node_name:
            self._dequeue(record.uid, now)
            self._placed_pod_changed(self._cluster.confirm(record), record, now)
        else:
            self._put_pending(record, now)

    def delete(self, kind: str, uid: str, now: float) -> None:
        if kind == "Pod":
            self._dequeue(uid, now)
            self._vacate(uid, now)
        else:
            self._object_changed(kind, *self._cluster.stores[kind].remove(uid), now)

    def retain(self, kind: str, listed: Collection[str], now: float) -> None:
        known: Collection[str]
        if kind == "Pod":
            self._give_way.pods_listed(now)
            theirs = (*self._give_way.contenders, *(each.uid for each in self._nominations))
            known = {*self._cluster.pods, *self._queue.entries, *theirs}
            known -= self._replacements.stand_ins
        else:
            known = self._cluster.stores[kind].by_uid
        for uid in [uid for uid in known if uid not in listed]:
            self.delete(kind, uid, now)

    def binding_failed(self, uid: str, now: float, backs_off: bool) -> None:
        entry = self._queue.entries[uid]
        if backs_off:
            entry.gave_way = None
            self._queue.back_off(entry, now)
        else:
            self._queue.activate(entry)
        if entry.pod.terminating:
            self._dequeue(uid, now)
        self._vacate(uid, now)

    def left_unassumed(self, member: Pod, reservations: Reservations, now: float) -> None:
        """A member of a group was given a node, and one of the two went before it was assumed."""
        self._queue.journal.record(PodChange(member, came=False))
        self._room_freed(member, reservations, now)

    def reservation_freed(self, plugin: str, now: float) -> None:
        self._wake(BUILT_IN[plugin].freed_by_unreserve, now)

    def _vacate(self, uid: str, now: float) -> None:
        reserved_by = list(self._cluster.assumed.get(uid, ()))
        self._room_freed(self._cluster.remove(uid), reserved_by, now)

    def _room_freed(self, pod: Pod | None, reserved_by: Iterable[str], now: float) -> None:
        self._placed_pod_changed(pod, None, now)
        for plugin in reserved_by:
            self.reservation_freed(plugin, now)

    def _put_pending(self, pod: Pod, now: float) -> None:
        if pod.uid in self._cluster.assumed:
            # Its Binding is in flight, so the event is older than what we know.
            self._queue.put(pod)
            assumed = replace(pod, node_name=self._cluster.pods[pod.uid].node_name)
            self._placed_pod_changed(self._cluster.pods.put(assumed), assumed, now)
            return
        self._vacate(pod.uid, now)  # It can lose its node only in a restore of etcd.
        if pod.terminating:
            self._dequeue(pod.uid, now)
            return
        was_nominated = self._nominations.node_of(pod.uid)
        self._nominations.observe(pod, now)
        if not self._is_ours(pod):
            self._give_way.their_pod_changed(pod, now)
            return
        known = self._queue.entries.get(pod.uid)
        old = known.pod if known else None
        entry = self._queue.put(pod)
        if not known:
            self._replacements.offer(pod, now)
        if entry.state is State.GATED:
            self.admit(entry, now)
        elif old and asks_differently(old, pod):
            self._queue.wake([pod.uid], now)
            self._wake_gang(old, now)
            self._wake_gang(pod, now)
        elif was_nominated != self._nominations.node_of(pod.uid):
            self._queue.wake([pod.uid], now)

    def admit(self, entry: QueuedPod, now: float) -> None:
        """Makes a gated pod ready, unless something still holds it back."""
        if entry.pod.uid in self._replacements.waiting:
            return
        if self._awaits_claims and self._claim_is_coming(entry.pod):
            return
        # Without its Namespace's labels, other pods' namespaceSelectors cannot be judged.
        if not entry.pod.gates and self._cluster.namespaces.get(entry.pod.namespace):
            self._queue.activate(entry)
            self._wake_gang(entry.pod, now)

    def _claim_is_coming(self, pod: Pod) -> bool:
        """Every pod with a template starts so, and that is not worth a message."""
        return is_being_made(pod, self._cluster) and not DEVICES.why_off(self._cluster)

    def _dequeue(self, uid: str, now: float) -> None:
        self._give_way.no_longer_pending(uid)
        entry = self._queue.remove(uid)
        self._nominations.forget(uid, now)
        if entry and entry.state is not State.ASSUMED:
            self._wake_gang(entry.pod, now)

    def _placed_pod_changed(self, old: Pod | None, new: Pod | None, now: float) -> None:
        self._queue.wake(self._queue.wakeups.helped_by_pod(old, new), now)
        self._queue.wake(self._nominations.placed_pod_changed(old, new), now)
        if (old and old.gang) != (new and new.gang):
            for pod in filter(None, (old, new)):
                self._wake_gang(pod, now)

    def _object_changed(self, kind: str, old: Named | None, new: Named | None, now: float) -> None:
        if old is None and new is None:
            return
        if kind == VOLUME_CLAIM and (claim := new or old):
            self._queue.journal.record(ObjectChange(Change.STORAGE))
            self._wake_topic(Topic(VOLUME_CLAIM, claim.namespace, claim.name), now)
            if new is None:
                self._wake(Change.STORAGE, now)  # It no longer counts against an attach limit.
        elif isinstance(old, PodGroup | None) and isinstance(new, PodGroup | None):
            self._pod_group_changed(kind, old, new, now)
        elif kind in self._cluster.devices.stores:
            self._devices_changed(old, new, now)
        elif kind == FINISHED_POD:
            for pod in (old, new):
                if isinstance(pod, FinishedPod) and pod.member and pod.succeeded:
                    self._wake_topic(topic_of(pod.member.key), now)
        elif isinstance(old, Node | None) and isinstance(new, Node | None):
            self._node_changed(old, new, now)
        else:
            self._wake(_CHANGE_OF_KIND.get(kind, Change.STORAGE), now)
        if kind == "Namespace" and new and old is None:
            for entry in self._queue.gated_in(new.name):
                self.admit(entry, now)

    def _pod_group_changed(
        self, kind: str, old: PodGroup | None, new: PodGroup | None, now: float
    ) -> None:
        is_only_status = old and new and replace(old, status=new.status) == new
        if (gang := new or old) and not is_only_status:
            self._wake_topic(Topic(kind, gang.namespace, gang.name), now)

    def _devices_changed(self, old: Named | None, new: Named | None, now: float) -> None:
        self._queue.journal.record(ObjectChange(Change.DEVICES))
        self._queue.wake(self._queue.wakeups.helped_by_devices(old, new), now)
        claim = new or old
        if isinstance(claim, ResourceClaim) and (owner := self._queue.entries.get(claim.owner_uid)):
            if owner.state is State.GATED:
                self.admit(owner, now)
            else:
                self._queue.wake([claim.owner_uid], now)

    def _node_changed(self, old: Node | None, new: Node | None, now: float) -> None:
        if old and (changes := node_changes(old, new) if new else Change.NODE_REMOVED):
            self._wake(changes, now, old.name)
            self._queue.wake([pod.uid for pod in self._nominations.on_node(old.name)], now)
        elif new and not old:
            # Pods that came before their node now count in its domains.
            has_pods = self._cluster.pods.on_node(new.name) or self._nominations.on_node(new.name)
            changes = Change.NODE_LABELS if has_pods else Change.NODE_ALLOCATABLE
            self._queue.wake_all(now, ObjectChange(changes, new.name, helps_any_pod=True))

    def _wake(self, changes: Change, now: float, node: str = "") -> None:
        if changes:
            self._queue.journal.record(ObjectChange(changes, node))
            self._queue.wake(self._queue.wakeups.helped_by(changes), now)

    def _wake_gang(self, member: Pod, now: float) -> None:
        if member.member_of:
            self._wake_topic(topic_of(member.member_of.key), now)

    def _wake_topic(self, topic: Topic, now: float) -> None:
        self._queue.wake(self._queue.wakeups.concerned_with(topic), now)
