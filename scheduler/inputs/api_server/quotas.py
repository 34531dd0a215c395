"""ResourceQuotas, how much of each is used, and which new objects their namespaces admit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from scheduler.inputs.api_server.limit_ranges import (
    LimitRange,
    containers_of,
    in_millis,
    total,
    written,
)
from scheduler.inputs.errors import AdmissionRefusal, RefusalReason
from scheduler.inputs.manifest import (
    PREFERRED,
    READ_KINDS,
    REQUIRED,
    Manifest,
    dig,
    has_finished,
)
from scheduler.kube.resources import Object, membership_of
from scheduler.model import devices
from scheduler.model.devices.claims import FOR_EXTENDED_RESOURCES
from scheduler.model.devices.requests import MAX_DEVICES, parse_claim_spec
from scheduler.model.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, is_hugepages
from scheduler.model.request import Millis
from scheduler.model.selectors import Requirement
from scheduler.model.storage import BETA_STORAGE_CLASS
from scheduler.model.wire import UnreadableError
from scheduler.model.wording import some_of

CLAIM, QUOTA = "PersistentVolumeClaim", "ResourceQuota"
CLAIM_KINDS = (CLAIM, devices.CLAIM)

ONE = 1000
_DEMANDED = {
    f"{prefix}{resource}": (prefix[:-1] or "requests", resource)
    for prefix in ("", "requests.", "limits.")
    for resource in (CPU, MEMORY)
}


class Quota(Struct, frozen=True):
    name: str
    hard: Millis
    scopes: frozenset[Requirement]
    used: Millis = {}

    @classmethod
    def of(cls, body: Object) -> "Quota":
        """Returns the quota of a manifest, with nothing used."""
        hard = dict(sorted(in_millis(dig(body, "spec", "hard")).items()))
        return cls(body["metadata"].get("name", ""), hard, scopes_of(body))

    def __str__(self) -> str:
        return f"ResourceQuota {self.name}"

    def copy(self) -> "Quota":
        return replace(self, used={**self.used})

    def covers(self, kind: str, body: Object) -> bool:
        return all(is_in_scope(scope, kind, body) for scope in self.scopes)

    def charge(self, usage: Millis, times: int = 1) -> None:
        for name in usage.keys() & self.hard:
            self.used[name] = max(self.used.get(name, 0) + times * usage[name], 0)

    def unmet_demand(self, spec: Object) -> AdmissionRefusal | None:
        lacking = {name: found for name in self.hard if (found := unspecified(name, spec))}
        if not lacking:
            return None
        what = "; ".join(f"{name} for {some_of(found)}" for name, found in lacking.items())
        why = f"must specify {what}"
        fix = "Give each container those, or add a LimitRange that has defaults for them."
        reason, path = RefusalReason.QUOTA_DEMAND, ("spec", "containers")
        return AdmissionRefusal(reason, "Pod", str(self), why, fix, min(lacking), path)

    def excess(self, kind: str, usage: Millis) -> AdmissionRefusal | None:
        """Refuses `usage` if it exceeds the quota. Only the resources that it asks for count."""
        needed = {name: self.used.get(name, 0) + usage.get(name, 0) for name in self.hard}
        over = [name for name, most in self.hard.items() if usage.get(name) and needed[name] > most]
        if not over:
            return None

        def listed(amounts: Millis) -> str:
            return ",".join(f"{name}={written(name, amounts.get(name, 0))}" for name in over)

        why = (
            f"exceeded quota, requested: {listed(usage)}, used: {listed(self.used)}, "
            f"limited: {listed(self.hard)}"
        )
        fix = f"Raise {' and '.join(over)} in {self}, or use less of it in the namespace."
        return AdmissionRefusal(RefusalReason.QUOTA, kind, str(self), why, fix, over[0])


class QuotaUsage(Struct, frozen=True):
    """The LimitRanges and quotas by namespace. Objects must have their defaults and namespace."""

    limit_ranges: Mapping[str, Sequence[LimitRange]]
    quotas: Mapping[str, Sequence[Quota]]
    now: float = 0
    provided: Mapping[str, Sequence[str]] = {}
    """Each DeviceClass provides these extended resources, and its claims count as them too."""

    @classmethod
    def of_empty_namespaces(cls, manifests: Iterable[Manifest], now: float = 0) -> "QuotaUsage":
        ranges, quotas = defaultdict(list), defaultdict(list)
        for each in manifests:
            if each.kind == "LimitRange":
                ranges[each.namespace].append(LimitRange(each.body))
            elif each.kind == "ResourceQuota":
                quotas[each.namespace].append(Quota.of(each.body))
        return cls(dict(ranges), dict(quotas), now)

    def copy(self) -> "QuotaUsage":
        quotas = {key: [each.copy() for each in own] for key, own in self.quotas.items()}
        return replace(self, quotas=quotas)

    def guards(self, namespace: str) -> bool:
        return namespace in self.quotas or namespace in self.limit_ranges

    def refusals(self, kind: str, body: Object) -> Iterator[AdmissionRefusal]:
        """Yields an object's refusals, in the order in which the API server finds them."""
        for limit_range in self.limit_ranges.get(body["metadata"]["namespace"], ()):
            yield from limit_range.refusals(kind, body)
        if quotas := self._covering(kind, body):
            if kind == "Pod":
                yield from filter(None, (each.unmet_demand(body["spec"]) for each in quotas))
            asked = usage(kind, body, self.now, self.provided)
            yield from filter(None, (each.excess(kind, asked) for each in quotas))

    def refusal(self, kind: str, body: Object) -> AdmissionRefusal | None:
        return next(self.refusals(kind, body), None)

    def admit(self, kind: str, body: Object) -> AdmissionRefusal | None:
        """Charges an object, unless it is refused."""
        if (refusal := self.refusal(kind, body)) is None:
            self.charge(kind, body)
        return refusal

    def charge(self, kind: str, body: Object, times: int = 1) -> None:
        for quota in self._covering(kind, body):
            quota.charge(usage(kind, body, self.now, self.provided), times)

    def release(self, kind: str, body: Object) -> None:
        self.charge(kind, body, -1)

    def _covering(self, kind: str, body: Object) -> list[Quota]:
        quotas = self.quotas.get(body["metadata"]["namespace"], ())
        return [each for each in quotas if each.covers(kind, body)]


def usage(kind: str, body: Object, now: float, provided: Mapping[str, Sequence[str]]) -> Millis:
    """Returns an object's charge by quota name. For `provided`, see `QuotaUsage`."""
    served = READ_KINDS[kind]
    charged = {f"count/{served.plural}.{membership_of(served)}".rstrip("."): ONE}
    if kind == "Pod":
        return charged if _has_ended(body, now) else charged | _of_pod(body["spec"])
    if kind == "PersistentVolumeClaim":
        return charged | _of_claim(body)
    if kind == devices.CLAIM:
        return charged | _of_devices(body, provided)
    return charged | {served.plural: ONE} if kind == "ReplicationController" else charged


def _has_ended(pod: Object, now: float) -> bool:
    """Says whether a pod has finished, or is a grace period past its `deletionTimestamp`."""
    metadata = pod["metadata"]
    if deleted := metadata.get("deletionTimestamp"):
        grace = metadata.get("deletionGracePeriodSeconds", 0)
        if datetime.fromisoformat(deleted).timestamp() + grace < now:
            return True
    return has_finished(pod)


def _of_pod(spec: Object) -> Millis:
    overhead = in_millis(spec.get("overhead"))
    charged = {"pods": ONE}
    for name, amount in (Counter(total(spec, "requests")) + Counter(overhead)).items():
        charged[f"requests.{name}"] = amount
        if name in (CPU, MEMORY, EPHEMERAL_STORAGE) or is_hugepages(name):
            charged[name] = amount
    for name, amount in total(spec, "limits").items():
        if amount and name in (CPU, MEMORY, EPHEMERAL_STORAGE):
            charged[f"limits.{name}"] = amount + overhead.get(name, 0)
    return charged


def _of_claim(claim: Object) -> Millis:
    size = in_millis(dig(claim, "spec", "resources", "requests")).get("storage", 0)
    charged = {"persistentvolumeclaims": ONE, "requests.storage": size}
    storage_class = dig(claim, "metadata", "annotations", BETA_STORAGE_CLASS)
    if storage_class := storage_class or dig(claim, "spec", "storageClassName"):
        prefix = f"{storage_class}.storageclass.storage.k8s.io/"
        charged |= {prefix + name: amount for name, amount in charged.items()}
    return charged


def _of_devices(claim: Object, provided: Mapping[str, Sequence[str]]) -> Millis:
    """Returns the most of each class that the claim could get."""
    if dig(claim, "metadata", "annotations", FOR_EXTENDED_RESOURCES) == "true":
        provided = {}  # The pod is charged for its extended resources.
    charged: Counter[str] = Counter()
    with suppress(UnreadableError):
        for request in parse_claim_spec(claim.get("spec", {})).requests:
            most: Counter[str] = Counter()
            for option in request.options:
                extended = (f"requests.{each}" for each in provided.get(option.device_class, ()))
                for name in f"{option.device_class}.deviceclass.resource.k8s.io/devices", *extended:
                    most[name] = max(most[name], ONE * (option.count or MAX_DEVICES))
            charged += most
    return charged


def unspecified(name: str, spec: Object) -> list[str]:
    """Names the containers that lack what a quota demands. Pod-level resources suffice."""
    if name not in _DEMANDED or any(spec.get("resources", {}).values()):
        return []
    return [
        container.get("name", "")
        for _, _, container in containers_of(spec)
        if dig(container, "resources", *_DEMANDED[name]) is None
    ]


def scopes_of(quota: Object) -> frozenset[Requirement]:
    named = (Requirement(scope, "Exists") for scope in dig(quota, "spec", "scopes") or ())
    return frozenset(named).union(
        Requirement(each["scopeName"], each["operator"], frozenset(each.get("values", ())))
        for each in dig(quota, "spec", "scopeSelector", "matchExpressions") or ()
    )


def is_in_scope(scope: Requirement, kind: str, body: Object) -> bool:
    spec = body.get("spec", {})
    match kind, scope.key:
        case "PersistentVolumeClaim", "VolumeAttributesClass":
            return scope.accepts(spec.get("volumeAttributesClassName") or None)
        case "Pod", "PriorityClass":
            return scope.accepts(spec.get("priorityClassName") or None)
        case "Pod", "Terminating" | "NotTerminating":
            return ("activeDeadlineSeconds" in spec) == (scope.key == "Terminating")
        case "Pod", "BestEffort" | "NotBestEffort":
            return _is_best_effort(spec) == (scope.key == "BestEffort")
        case "Pod", "CrossNamespacePodAffinity":
            return any(t.get("namespaces") or "namespaceSelector" in t for t in _pod_terms(spec))
    return False


def _is_best_effort(spec: Object) -> bool:
    totals = total(spec, "requests"), total(spec, "limits")
    return not any(each.get(resource) for each in totals for resource in (CPU, MEMORY))


def _pod_terms(spec: Object) -> Iterator[Object]:
    for field in ("podAffinity", "podAntiAffinity"):
        yield from dig(spec, "affinity", field, REQUIRED) or ()
        for weighted in dig(spec, "affinity", field, PREFERRED) or ():
            yield weighted.get("podAffinityTerm", {})
