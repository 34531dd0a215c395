"""The order between the reflector's stream and kopf's."""

from collections import deque
from random import Random
from types import SimpleNamespace

import pytest

from scheduler.kube.watch import pending_pods
from scheduler.kube.watch.history import History
from scheduler.kube.watch.informer import Informer
from scheduler.kube.watch.list_watch import WatchEvent, revision_of
from scheduler.kube.watch.pending_pods import PendingPods
from scheduler.kube.watch.sync_status import SyncStatus
from tests.kube.watch.scripted import Cache, pending, pod


class Streams:
    def __init__(self, cache=None, profiles=("ours",)):
        self.cache = cache or Cache()
        self.reflector = SimpleNamespace(history=History(), is_relisting=False)
        status = SyncStatus(lambda: None)
        self.pods = PendingPods(self.cache, profiles, status, lambda: self.reflector)
        self.informer = Informer("Pod", self.pods)
        self.informer.finish_list()
        self.pods.kopf_listed()
        self.from_kopf = self.pods.deliver

    def from_reflector(self, obj, event_type="MODIFIED"):
        self.reflector.history.record(event_type, obj)
        self.informer.handle(WatchEvent(event_type, obj))

    async def relist(self, revision, *objects):
        self.reflector.is_relisting = True
        await self.informer.load(objects)
        self.reflector.history.listed(revision, None)
        self.informer.finish_list()
        self.reflector.is_relisting = False


def bound(uid, version):
    return pod(uid, version) | {"spec": {"schedulerName": "ours", "nodeName": "a"}}


def test_our_pending_pod_comes_from_kopf_and_every_other_pod_from_the_reflector():
    it = Streams()
    for each in pending("ours", 11), pending("theirs", 12, "other"), bound("placed", 13):
        it.from_reflector(each)
    assert (it.cache.versions, it.pods.has_backlog) == ({"theirs": 12, "placed": 13}, True)
    it.from_kopf(pending("ours", 11))
    assert (it.cache.versions["ours"], it.pods.has_backlog) == (11, False)


def test_our_pod_waits_for_the_older_pods_of_other_schedulers():
    it = Streams()
    it.from_kopf(pending("ours", 12))
    assert it.cache.versions == {}
    it.from_reflector(pending("theirs", 11, "other"))
    it.from_reflector(pending("ours", 12))
    assert (list(it.cache.versions), it.pods.has_backlog) == (["theirs", "ours"], False)


def test_a_binding_or_a_deletion_overtakes_the_pod_s_event_in_kopf_for_good():
    it, queued = Streams(), [pending("bound", 11), pending("deleted", 12), pending("pending", 13)]
    for each in *queued, bound("bound", 14):
        it.from_reflector(each)
    it.from_reflector(pending("deleted", 15), "DELETED")
    for each in queued:
        it.from_kopf(each)
    assert (it.cache.versions, it.pods.has_backlog) == ({"bound": 14, "pending": 13}, False)


async def test_events_that_a_list_overtook_neither_revive_nor_regress():
    it, queued = Streams(), [pending("changed", 11), pending("deleted", 12)]
    for each in queued:
        it.from_reflector(each)
    await it.relist(14, pending("changed", 13))
    for each in queued:
        it.from_kopf(each)
    assert (it.cache.versions, it.pods.has_backlog) == ({"changed": 13}, False)


async def test_after_a_restore_of_etcd_a_pod_goes_back_to_an_older_version():
    it = Streams()
    it.from_reflector(pending("a", 20))
    it.from_kopf(pending("a", 20))
    await it.relist(10, pending("a", 5))
    assert it.cache.versions == {"a": 5}
    it.from_reflector(pending("a", 11))
    it.from_kopf(pending("a", 11))
    assert it.cache.versions == {"a": 11}


def test_catching_up_waits_for_what_the_reflector_had_shown_and_for_nothing_later():
    it = Streams()
    for each in pending("a", 11), pending("a", 12), pending("gone", 13):
        it.from_reflector(each)
    it.pods.catch_up()
    it.from_reflector(pending("a", 14))
    it.from_reflector(pending("gone", 15), "DELETED")
    it.from_kopf(pending("a", 11))
    it.pods.review()
    assert not it.pods.status.current
    it.from_kopf(pending("a", 12))
    assert (it.cache.versions, it.pods.status.current) == ({"a": 12}, True)


def test_kopf_is_stalled_if_it_skips_one_pod_but_not_if_it_only_lags(monkeypatch):
    it, clock = Streams(), SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(pending_pods, "time", clock)
    now = 0
    it.from_reflector(pending("busy", 1))
    for now in range(1, 80):
        if now == 40:
            it.from_reflector(pending("skipped", 1))
        it.from_reflector(pending("busy", now + 1))
        it.from_kopf(pending("busy", now))
        assert it.pods.is_stalled == (now >= 40 + pending_pods.LONGEST_WAIT)


@pytest.mark.parametrize(
    ("profiles", "ending"),
    [(["a"], ",spec.nodeName=,spec.schedulerName=a"), (["a", "b"], ",spec.nodeName=")],
)
def test_the_server_selects_by_scheduler_where_it_can(profiles, ending):
    assert Streams(profiles=profiles).pods.field_selector.endswith(ending)


class ForwardOnly(Cache):
    """Fails if a pod goes back to an older version, or returns after its deletion."""

    def __init__(self):
        super().__init__()
        self.deleted = set()

    def object_changed(self, kind, obj):
        uid = obj["metadata"]["uid"]
        assert uid not in self.deleted
        assert revision_of(obj) > self.versions.get(uid, 0)
        super().object_changed(kind, obj)

    def object_deleted(self, kind, uid):
        self.deleted.add(uid)
        super().object_deleted(kind, uid)


@pytest.mark.parametrize("seed", range(50))
def test_however_the_streams_interleave_pods_only_move_forward_and_end_as_on_the_server(seed):
    rng, it, server = Random(seed), Streams(ForwardOnly(), ("ours", "ours too")), {}
    to_reflector, to_kopf = deque(), deque()

    def pass_on(most_to_reflector, most_to_kopf):
        for _ in range(min(most_to_kopf, len(to_kopf))):
            it.from_kopf(to_kopf.popleft())
        for _ in range(min(most_to_reflector, len(to_reflector))):
            it.from_reflector(*to_reflector.popleft())

    for version in range(1, 200):
        uid = rng.choice([*server, f"new-{version}"])
        old = server.get(uid) or pending(uid, scheduler=rng.choice(["ours", "other"]))
        action = rng.choice(["change", "change", "bind", "delete"]) if uid in server else "create"
        spec = old["spec"] | ({"nodeName": "a"} if action == "bind" else {})
        server[uid] = new = pod(uid, version) | {"spec": spec}
        to_reflector.append((new, "DELETED" if action == "delete" else "MODIFIED"))
        if action == "delete":
            del server[uid]
        elif "nodeName" not in spec:
            to_kopf.append(new)
        if rng.random() < 0.03:  # kopf's watch expires, and it lists.
            to_kopf = deque(each for each in server.values() if "nodeName" not in each["spec"])
        pass_on(*rng.choices((0, 0, 0, 0, 1, 8), k=2))
    pass_on(len(to_reflector), len(to_kopf))
    assert it.cache.versions == {uid: revision_of(each) for uid, each in server.items()}
    assert not it.pods.has_backlog
