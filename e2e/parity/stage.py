"""Puts a scenario's objects into the API server exactly as given, and takes them out again."""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from e2e.parity.gates import listed_gates
from scheduler.model.features import Features, Release
from scheduler.model.kinds import KINDS
from scheduler.model.overrides import parse_gates
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.programs import KUBERNETES_VERSION

GATE = [{"name": "example.com/parity"}]
_FINALIZER = "example.com/parity"

_API_SERVER_FLAGS = (
    # So that priority and overhead can be set directly, and no controller is needed.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,Priority,RuntimeClass,"
    "StorageObjectInUseProtection,DefaultTolerationSeconds,LimitRanger,ResourceQuota,PodSecurity",
    # So that the peer's first lists cannot be stale.
    "--watch-cache=false",
    "--enable-priority-and-fairness=false",
)


class PeerControlPlane(ControlPlane):
    """Its API server and its kube-scheduler share `gates`, a value of `--feature-gates`."""

    def __init__(self, version=KUBERNETES_VERSION, gates=""):
        flags = [*_API_SERVER_FLAGS, f"--feature-gates={gates}"]
        if parse_gates([gates]).get("DRADeviceTaints"):
            flags.append("--runtime-config=resource.k8s.io/v1alpha3=true")  # For its taint rules.
        super().__init__(version, flags)
        self.gates = gates

    @cached_property
    def release(self):
        return Release.of_server(self.api.request("GET", "/version"))

    @cached_property
    def features(self):
        return Features.of(self.release, parse_gates([self.gates]))

    @cached_property
    def switchable_gates(self):
        return listed_gates(self.programs / "kube-scheduler")


class Stage:
    def __init__(self, api):
        self._api = api
        self._created = []
        self._uids = {}

    def __enter__(self):
        self._pool = ThreadPoolExecutor(4)
        return self

    def __exit__(self, *_):
        def release(obj):
            name = obj["metadata"]["name"]
            self._client(obj).patch(obj["kind"], name, {"metadata": {"finalizers": None}})

        def empty(place):
            kind, namespace = place
            self._api.within(namespace).delete(
                kind, gracePeriodSeconds=0, propagationPolicy="Background"
            )

        if any(each["kind"] == "DeviceClass" for each in self._created):
            # The peer has given claims a finalizer, and may have made some.
            self._created += self._api.within("").items("ResourceClaim")
        with self._pool as pool:
            list(pool.map(release, [o for o in self._created if o["metadata"].get("finalizers")]))
            places = {(o["kind"], o["metadata"].get("namespace", "")) for o in self._created}
            list(pool.map(empty, [place for place in places if place[0] != "Namespace"]))

    def install(self, objects):
        """Returns the objects as stored. Pending pods are gated."""
        # An object comes after those whose UIDs it holds.
        turns = {"Namespace": 0, "PersistentVolumeClaim": 2, "PersistentVolume": 3}
        stored = []
        for turn in range(4):
            batch = [obj for obj in objects if turns.get(obj["kind"], 1) == turn]
            futures = [self._pool.submit(self.create, obj) for obj in batch]
            errors = [future.exception() for future in futures]
            if error := next(filter(None, errors), None):
                raise error
            stored += [future.result() for future in futures]
        return stored

    def create(self, wanted):
        kind, obj = wanted["kind"], copy.deepcopy(wanted)
        obj["apiVersion"], meta, api = KINDS[kind].api_version, obj["metadata"], self._client(obj)
        if kind == "Namespace":
            return api.apply({**obj, "metadata": {k: v for k, v in meta.items() if k != "uid"}})
        uid, terminating = meta.pop("uid", None), meta.pop("deletionTimestamp", None)
        for reference in (
            *meta.get("ownerReferences", ()),
            obj.get("spec", {}).get("claimRef", {}),
        ):
            if kind != "Pod" and reference.get("uid") in self._uids:
                reference["uid"] = self._uids[reference["uid"]]
        if terminating and kind != "Pod":
            meta["finalizers"] = [_FINALIZER]
        if kind == "Pod" and "nodeName" not in obj["spec"]:
            obj["spec"]["schedulingGates"] = GATE
            obj.pop("status", None)
        stored = api.create(obj)
        self._created.append(stored)
        if uid:
            self._uids[uid] = stored["metadata"]["uid"]
        if obj.get("status") and kind != "Node":
            stored = api.patch(kind, meta["name"], {"status": obj["status"]}, "status")
        return api.delete(kind, meta["name"]) if terminating else stored

    def _client(self, obj):
        return self._api.within(obj["metadata"].get("namespace", ""))
