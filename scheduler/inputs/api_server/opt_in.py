"""The admission policy of manifests/components/namespace-opt-in, which sends pods to us."""

from scheduler.inputs.api_server.limit_ranges import containers_of
from scheduler.inputs.manifest import dig
from scheduler.kube.resources import Object
from scheduler.model.pod import DEFAULT_SCHEDULER

LABEL = "py-scheduler/opt-in"
SCHEDULER = "py-scheduler"

_REPLACING_KINDS = {"Deployment", "Rollout", "ReplicaSet", "StatefulSet", "ReplicationController"}


def takes(spec: Object, owner_kind: str) -> bool:
    """Whether the policy gives a pod of a labelled namespace to py-scheduler."""
    if (spec.get("schedulerName") or DEFAULT_SCHEDULER) != DEFAULT_SCHEDULER:
        return False
    return owner_kind in _REPLACING_KINDS or not (owner_kind == "DaemonSet" or _has_devices(spec))


def _has_devices(spec: Object) -> bool:
    return bool(spec.get("resourceClaims")) or any(
        "/" in name
        for _, _, container in containers_of(spec)
        for field in ("requests", "limits")
        for name in dig(container, "resources", field) or ()
    )
