"""Keeps the status of the PodGroups whose pods name us, and says which fields have no effect."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator

import structlog

from scheduler.controller.gangs.status import Progress, status_of, with_times
from scheduler.engine.gangs.membership import Membership
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.client import Client
from scheduler.kube.errors import ClusterError
from scheduler.kube.pod_group_writes import patch_pod_group_status, warn_once
from scheduler.kube.resources import POD, Object
from scheduler.kube.timestamps import timestamp
from scheduler.model.gangs import FINISHED_POD, POD_GROUP_KINDS, VOLCANO, GangKey, PodGroup
from scheduler.model.kinds import KINDS
from scheduler.model.pod import Pod

log = structlog.get_logger()

# A gang's members change in bursts, and one write serves a burst.
PAUSE = 0.5
PAUSE_AFTER_FAILURE = 10.0
WRITERS = 4


class PodGroupReporter:
    """Writes only when its own view of a gang changes, so it never fights another controller."""

    def __init__(
        self, client: Client, scheduler: Scheduler, knows_finished_pods: Callable[[], bool]
    ) -> None:
        self._client = client
        self._scheduler, self._cluster = scheduler, scheduler.cluster
        self._knows_finished_pods = knows_finished_pods
        self._stale: dict[GangKey, None] = {}
        self._has_stale = asyncio.Event()
        self._group_of: dict[str, GangKey] = {}
        """By the UID of a live member."""
        self._written: dict[str, Object] = {}
        self._warned: dict[str, tuple[str, ...]] = {}
        self._last_warning = ""

    # What the watches show, once the engine has taken it in.

    def object_changed(self, kind: str, obj: Object) -> None:
        metadata, groups = obj["metadata"], self._cluster.gangs
        uid = metadata["uid"]
        if kind == POD.key:
            entry = self._scheduler.queue.entries.get(uid)
            pod = entry.pod if entry else self._cluster.pods.get(uid)
            if pod and pod.member_of and pod.member_of.key.kind:
                self._group_of[uid] = pod.member_of.key
            self._mark_stale(self._group_of.get(uid))
        elif kind in POD_GROUP_KINDS:
            self._mark_stale(GangKey(metadata["namespace"], metadata["name"], kind))
        elif kind == FINISHED_POD and (ended := groups.finished.by_uid.get(uid)) and ended.member:
            self._mark_stale(ended.member.key)

    def object_deleted(self, kind: str, uid: str) -> None:
        self._mark_stale(self._group_of.pop(uid, None))
        self._written.pop(uid, None)
        self._warned.pop(uid, None)

    def objects_listed(self, kind: str, uids: Collection[str]) -> None:
        if kind == POD.key:
            self._group_of = {uid: key for uid, key in self._group_of.items() if uid in uids}
        if kind in (POD.key, FINISHED_POD, *POD_GROUP_KINDS):
            self._start_afresh()

    def another_bound(self, pod: Pod, obj: Object) -> None:
        """Other schedulers' pods do not affect our gangs."""

    async def run(self) -> None:
        self._start_afresh()
        while True:
            await self._has_stale.wait()
            await asyncio.sleep(PAUSE)
            self._has_stale.clear()
            keys, self._stale = iter(self._stale), {}
            failed = await asyncio.gather(*(self._report_all(keys) for _ in range(WRITERS)))
            for key in (key for some in failed for key in some):
                asyncio.get_running_loop().call_later(PAUSE_AFTER_FAILURE, self._mark_stale, key)

    def _start_afresh(self) -> None:
        """A list may follow a restore of etcd, which undoes what we wrote."""
        definitions = self._cluster.gangs.definitions
        exist = {uid for store in definitions.values() for uid in store.by_uid}
        self._written.clear()
        self._warned = {uid: fields for uid, fields in self._warned.items() if uid in exist}
        for kind, store in definitions.items():
            for each in store:
                self._mark_stale(GangKey(each.namespace, each.name, kind))

    def _mark_stale(self, key: GangKey | None) -> None:
        if key and key.kind:
            self._stale[key] = None
            self._has_stale.set()

    async def _report_all(self, keys: Iterator[GangKey]) -> list[GangKey]:
        failed = []
        for key in keys:
            try:
                await self._report(key)
            except ClusterError as error:
                if error.status != 404:
                    failed.append(key)
                    if (warning := str(error.status or error)) != self._last_warning:
                        self._last_warning = warning
                        log.warning("Cannot write to a PodGroup", group=str(key), error=str(error))
            await asyncio.sleep(0)
        return failed

    async def _report(self, key: GangKey) -> None:
        cluster = self._cluster
        if (group := cluster.gangs.definition(key)) is None:
            return
        if not self._knows_finished_pods():
            self._mark_stale(key)
            return
        membership = Membership.of(key, cluster, self._scheduler.queue)
        waiting = [entry.pod for entry in membership.pending.waiting.values()]
        placed = [cluster.pods[uid] for uid in cluster.pods.members.uids(key)]
        self._group_of.update(dict.fromkeys((pod.uid for pod in (*waiting, *placed)), key))
        profile = self._profile_of(key, group, [*waiting, *placed])
        # While a member is assumed, wait: the end of its Binding brings another event.
        if not profile or any(pod.uid in cluster.assumed for pod in placed):
            return
        kind = KINDS[key.kind]._replace(api_version=cluster.availability.api_version(key.kind))
        if group.unhonoured and self._warned.get(group.uid) != group.unhonoured:
            note = f"{profile} does not honour {', '.join(group.unhonoured)}"
            await warn_once(self._client, kind, group, profile, note)
            self._warned[group.uid] = group.unhonoured
        progress = self._progress(membership, waiting, placed)
        status = status_of(key.kind, kind.api_version, progress, group.status)
        if status and status != self._written.get(group.uid):
            timed = with_times(status, group.status, timestamp(time.time()))
            if group.uid in self._written or not timed.items() <= group.status.items():
                await patch_pod_group_status(self._client, kind, group, timed)
            self._written[group.uid] = status

    def _profile_of(self, key: GangKey, group: PodGroup, live: list[Pod]) -> str | None:
        """Our profile that its pods name or, if it has no pods, the one that claims it."""
        configuration, finished = self._scheduler.configuration, self._cluster.gangs.finished
        ended = (*finished.succeeded.uids(key), *finished.failed.uids(key))
        names = {pod.scheduler_name for pod in live}
        names = names or {finished.by_uid[uid].scheduler_name for uid in ended}
        if not names and group.scheduler_name:
            names = {group.scheduler_name}
        elif not names and group.uid in self._written:
            names = {configuration.profiles[0].name}
        elif not names and key.kind == VOLCANO and group.status.get("phase") in (None, "Pending"):
            names = {p.name for p in configuration.profiles if p.gangs.admits_empty_pod_groups}
        return min(filter(configuration.serves, names), default=None)

    def _progress(self, membership: Membership, waiting: list[Pod], placed: list[Pod]) -> Progress:
        gang, finished = membership.gang, self._cluster.gangs.finished
        told = (pod.condition.message for pod in waiting if pod.condition)
        return Progress(
            gang.size,
            is_whole=not (gang.fault or membership.quorum.missing)
            or (not (waiting or placed) and finished.succeeded.count(gang.key) >= gang.size),
            waiting=len(waiting),
            bound=len(placed),
            running=sum(pod.is_running_member for pod in placed),
            succeeded=finished.succeeded.count(gang.key),
            failed=finished.failed.count(gang.key),
            why=next(told, ""),
        )
