"""Our pods that have no node: kopf delivers them, and the reflector of pods keeps kopf in step.

kopf does not say when its list is complete, which pods were deleted while its watch was down, or
whether its watch is still alive. The reflector's watch answers all three, as it has every change
to every pod in one order. So the two streams are joined here, by UID:

| The reflector shows | kopf delivers | The engine gets                                     |
|---------------------|---------------|-----------------------------------------------------|
| pending             | not yet       | nothing yet: the pod is *awaited*                   |
| not yet             | pending       | nothing yet: it must first see all that came before |
| pending             | pending       | kopf's pod                                          |
| bound or deleted    | anything      | the reflector's event, and nothing from kopf again  |

The one exception is a relist. It follows a fault that may have stopped kopf's watch too, so the
reflector then hands over the pending pods itself.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass

from scheduler.kube.resources import PAGE_SIZE, POD, Object
from scheduler.kube.watch.informer import EventHandler
from scheduler.kube.watch.list_watch import field_equals, revision_of
from scheduler.kube.watch.reflector import Reflector
from scheduler.kube.watch.sync_status import SyncStatus

# kopf counts as stalled once it has delivered none of the awaited pods for this many seconds.
STALLED_AFTER = 5.0
# It does so too if one pod is awaited for this long, however many others it delivers.
LONGEST_WAIT = 30.0


@dataclass(slots=True)
class _Versions:
    """The resourceVersions of one pod that the reflector has shown, and that the engine has."""

    reflector: int = 0
    engine: int = 0


class PendingPods:
    """The event handler of the reflector of pods. It passes on all but our pending pods."""

    key = "PendingPod"

    def __init__(
        self,
        handler: EventHandler,
        profiles: Collection[str],
        status: SyncStatus,
        reflector: Callable[[], Reflector],
    ) -> None:
        self.status = status
        self.on_list: Callable[[], None] = lambda: None
        """Called when the reflector has listed the pods, since kopf must then list them too."""
        self._handler = handler
        self._profiles = profiles
        self._reflector = reflector
        self._versions: dict[str, _Versions] = {}
        self._early: dict[str, Object] = {}
        """The pods that kopf has delivered and the reflector has not shown yet."""
        self._awaited_since: OrderedDict[str, float] = OrderedDict()
        self._required: dict[str, int] = {}
        """The versions that kopf must deliver before the cache is current."""
        self._progress_at = time.monotonic()
        self._has_kopf_listed = False

    @property
    def field_selector(self) -> str:
        """Selects the pods that kopf has to watch."""
        terms = [POD.field_selector, "spec.nodeName="]
        # A field selector has no "or", so with several profiles `deliver` does the filtering.
        if len(self._profiles) == 1:
            terms.append(field_equals("spec.schedulerName", *self._profiles))
        return ",".join(terms)

    @property
    def fit_one_page(self) -> bool:
        """Whether `field_selector` is known to select no more than a page of pods."""
        return len(self._profiles) == 1 and len(self._versions) <= PAGE_SIZE

    @property
    def has_backlog(self) -> bool:
        """Whether any pod is still on its way through kopf."""
        return bool(self._awaited_since)

    @property
    def is_stalled(self) -> bool:
        now = time.monotonic()
        oldest = next(iter(self._awaited_since.values()), now)
        return now - max(oldest, self._progress_at) >= STALLED_AFTER or now - oldest >= LONGEST_WAIT

    def catch_up(self) -> None:
        """Pauses decisions until kopf has delivered all that the reflector has shown so far."""
        self._required = {uid: self._versions[uid].reflector for uid in self._awaited_since}
        if self._required:
            self.status.halt()
        self.review()

    def kopf_listed(self) -> None:
        """Records that kopf has read a list, though its pods may still be in kopf's queues."""
        self._has_kopf_listed = True
        self.review()

    def review(self) -> None:
        """Confirms that kopf keeps up, if it does. Without that, the cache goes stale in time."""
        if self._has_kopf_listed and not self._required and not self.is_stalled:
            self.status.confirm()

    def deliver(self, pod: Object) -> None:
        """Takes a pod from kopf."""
        self._progress_at = time.monotonic()
        uid, version = pod["metadata"]["uid"], revision_of(pod)
        if (versions := self._versions.get(uid)) is None:
            # Otherwise the pod has been bound or deleted since, and this event must not revive it.
            if version > self._reflector().history.revision and self._is_ours(pod):
                self._early[uid] = pod
        elif version > versions.engine:
            self._hand_over(pod, versions)

    def object_changed(self, kind: str, obj: Object) -> None:
        uid = obj["metadata"]["uid"]
        if not self._is_ours(obj):
            self._handler.object_changed(kind, obj)
            self._forget(uid)
            return
        versions = self._versions.setdefault(uid, _Versions())
        versions.reflector = revision_of(obj)
        early = self._early.pop(uid, None)
        if self._reflector().is_relisting:
            self._hand_over(obj, versions)
        elif early:
            self.deliver(early)
        if versions.engine < versions.reflector:
            self._awaited_since.setdefault(uid, time.monotonic())

    def object_deleted(self, kind: str, uid: str) -> None:
        self._handler.object_deleted(kind, uid)
        self._forget(uid)

    def objects_listed(self, kind: str, uids: set[str]) -> None:
        self._handler.objects_listed(kind, uids)
        for uid in self._versions.keys() - uids:
            self._forget(uid)
        # The wait for kopf starts now, however long the list took.
        self._awaited_since = OrderedDict.fromkeys(self._awaited_since, time.monotonic())
        self._early.clear()
        self.catch_up()
        self.on_list()

    def _hand_over(self, pod: Object, versions: _Versions) -> None:
        uid, versions.engine = pod["metadata"]["uid"], revision_of(pod)
        self._handler.object_changed(POD.key, pod)
        self._awaited_since.pop(uid, None)
        if versions.engine < versions.reflector:
            self._awaited_since[uid] = time.monotonic()
        if versions.engine >= self._required.get(uid, 0):
            self._no_longer_required(uid)

    def _is_ours(self, pod: Object) -> bool:
        spec = pod.get("spec", {})
        return not spec.get("nodeName") and spec.get("schedulerName") in self._profiles

    def _forget(self, uid: str) -> None:
        self._early.pop(uid, None)
        if self._versions.pop(uid, None):
            self._awaited_since.pop(uid, None)
            self._no_longer_required(uid)

    def _no_longer_required(self, uid: str) -> None:
        if self._required.pop(uid, None):
            self.review()
