"""What a ResourceQuota charges for an object, and which objects its scopes take in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from scheduler.inputs.manifest import READ_KINDS, dig, has_finished
from scheduler.inputs.policies.amounts import containers_of, in_millis, total
from scheduler.inputs.validation.intent import PREFERRED, REQUIRED
from scheduler.kube.resources import Object, membership_of
from scheduler.model import devices
from scheduler.model.devices.claims import FOR_EXTENDED_RESOURCES
from scheduler.model.devices.requests import MAX_DEVICES, parse_claim_spec
from scheduler.model.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, is_hugepages
from scheduler.model.request import Millis
from scheduler.model.selectors import Requirement
from scheduler.model.storage import BETA_STORAGE_CLASS
from scheduler.model.wire import UnreadableError

ONE = 1000
_DEMANDED = {
    f"{prefix}{resource}": (prefix[:-1] or "requests", resource)
    for prefix in ("", "requests.", "limits.")
    for resource in (CPU, MEMORY)
}


def usage(kind: str, body: Object, now: float, provided: Mapping[str, Sequence[str]]) -> Millis:
    """An object's charge by quota name. `provided` has each DeviceClass's extended resources."""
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
    """Whether a pod is no longer charged: finished, or a grace period past `deletionTimestamp`."""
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
    """The most of each class that the claim could get."""
    if dig(claim, "metadata", "annotations", FOR_EXTENDED_RESOURCES) == "true":
        provided = {}  # Its pod is charged for those.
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
    """The containers that lack what a cpu or memory quota demands. Pod-level resources suffice."""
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
