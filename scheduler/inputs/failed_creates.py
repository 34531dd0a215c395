"""What controllers record when the API server refuses their pods: a condition, or an Event."""

import re
from collections.abc import Callable, Iterable

from scheduler.inputs.manifest import Manifest, dig
from scheduler.inputs.workloads import HASH_LABELS, Workload, controller_of
from scheduler.kube.resources import Object, Resource

# Unlike events.k8s.io, the core group is what every namespace's own roles grant.
EVENT = Resource("Event", "v1", "events", True)
FAILED_CREATE = "FailedCreate"
REPLICA_FAILURE = "ReplicaFailure"
ONLY_FAILED_CREATES = f"reason={FAILED_CREATE}"
KINDS_WITH_A_CONDITION = (*HASH_LABELS, "ReplicaSet", "ReplicationController")

_WITHHELD = "its message is withheld"
_NAME = r"[a-z0-9][-a-z0-9.]*"
_AMOUNTS = r"[-\w./]+=[\w.]+(?:,[-\w./]+=[\w.]+)*"
# The parts of the API server's messages that hold only names and amounts. The earliest one counts,
# so whatever a webhook says after its name is never taken for one of them.
_HARMLESS = re.compile(
    "|".join(
        (
            rf'admission webhook "{_NAME}" denied the request',
            rf'failed calling webhook "{_NAME}"',
            rf"ValidatingAdmissionPolicy '{_NAME}'(?: with binding '{_NAME}')? denied request",
            r"is invalid: \[?(?:spec|metadata)(?:\.[a-zA-Z]+|\[[0-9]+\])*",
            rf"exceeded quota: {_NAME}, requested: {_AMOUNTS}, used: {_AMOUNTS}, "
            rf"limited: {_AMOUNTS}",
            rf"failed quota: {_NAME}: must specify [-a-z.,]+",
            r"insufficient quota to match these scopes(?:: \[\{\w+ \w+ \[[-a-z0-9. ]*\]\}\])?",
            r"(?:minimum|maximum) [-\w./]+ usage per (?:Container|Pod) is [0-9][\w.]*\b",
            r'violates PodSecurity "[a-z]+:[a-z0-9.]+"',
            r"error looking up service account",
            rf"no PriorityClass with name {_NAME} was found",
            rf'RuntimeClass "{_NAME}" not found',
            rf"namespace {_NAME} because it is being terminated",
        )
    ),
    re.ASCII,
)
_LONGEST_SEARCHED = 4096


def replica_failures(manifests: Callable[[str], Iterable[Manifest]]) -> dict[Workload, str]:
    """The message of each workload that has the condition, or one of whose ReplicaSets has it."""
    found = {}
    for each in (each for kind in KINDS_WITH_A_CONDITION for each in manifests(kind)):
        if message := replica_failure(each.body):
            owner = controller_of(each.body)
            if owner.get("kind") in HASH_LABELS:
                found[Workload(owner["kind"], each.namespace, owner.get("name", ""))] = message
            else:
                found[Workload.of(each)] = message
    return found


def replica_failure(workload: Object) -> str | None:
    """The message of a workload's ReplicaFailure condition, if it is about creating pods."""
    conditions = dig(workload, "status", "conditions")
    for each in conditions if isinstance(conditions, list) else ():
        is_failure = dig(each, "type") == REPLICA_FAILURE and each.get("status") == "True"
        if is_failure and each.get("reason") != "FailedDelete":
            return str(each.get("message") or "it gives no message")
    return None


def kept_of_replica_failure(message: str) -> Object:
    """The status that a snapshot gives a workload with that condition."""
    condition = {"type": REPLICA_FAILURE, "status": "True", "message": without_free_text(message)}
    return {"conditions": [condition]}


def failed_create(event: object) -> Object | None:
    """The part of a FailedCreate Event that we read, in either API group. None for any other."""
    if dig(event, "kind") not in (None, EVENT.name) or dig(event, "reason") != FAILED_CREATE:
        return None
    subject = dig(event, "involvedObject") or dig(event, "regarding")
    return {
        "apiVersion": EVENT.api_version,
        "kind": EVENT.name,
        "reason": FAILED_CREATE,
        "involvedObject": {"uid": str(dig(subject, "uid"))},
        "message": str(dig(event, "message") or dig(event, "note") or ""),
        "lastTimestamp": last_seen(event),
    }


def last_seen(event: object) -> str:
    """When an Event last happened, to the second."""
    time = (
        dig(event, "series", "lastObservedTime")
        or dig(event, "lastTimestamp")
        or dig(event, "deprecatedLastTimestamp")
        or dig(event, "eventTime")
        or dig(event, "metadata", "creationTimestamp")
    )
    return f"{str(time)[:19]}Z" if time else ""


def without_free_text(message: str) -> str:
    """A refusal without what could quote a secret, as a webhook or an invalid value may."""
    found = _HARMLESS.search(message, 0, _LONGEST_SEARCHED)
    return found[0] if found else _WITHHELD
