"""The kinds of pod that are not moved unless the user asks for it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scheduler.model.pod import Pod
    from scheduler.model.wire import Json

# Each annotation forbids an eviction unless it has this value. The descheduler reads no value.
DO_NOT_EVICT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
    "karpenter.sh/do-not-disrupt": "false",
    "karpenter.sh/do-not-evict": "false",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": None,
}
LOCAL_VOLUMES = ("emptyDir", "hostPath", "ephemeral")

_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000
_CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")


class Guard(StrEnum):
    NO_CONTROLLER = "no-controller"
    LOCAL_DATA = "local-data"
    JOBS = "jobs"
    CRITICAL = "system-critical"
    GANGS = "gang-members"
    DO_NOT_EVICT = "do-not-evict"


def guards_of(pod: "Pod", body: "Json") -> Iterator[tuple[Guard, str]]:
    """Yields each guard that covers the pod, with the reason in words."""
    metadata, spec = body["metadata"], body["spec"]
    owners = [each for each in metadata.get("ownerReferences", ()) if each.get("controller")]
    if not owners:
        yield Guard.NO_CONTROLLER, "no controller would create it again"
    elif owners[0].get("kind") == "Job":
        yield Guard.JOBS, "it belongs to a Job"
    for volume in spec.get("volumes", ()):
        for source in filter(volume.__contains__, LOCAL_VOLUMES):
            yield Guard.LOCAL_DATA, f"it has local data in the {source} volume {volume.get('name')}"
    is_critical = spec.get("priorityClassName") in _CRITICAL_CLASSES
    if is_critical or pod.priority >= _SYSTEM_CRITICAL_PRIORITY:
        yield Guard.CRITICAL, "it is system-critical"
    if pod.gang:
        yield Guard.GANGS, f"it is a member of the gang {pod.gang.name}"
    annotations = metadata.get("annotations", {})
    for key, allowing in DO_NOT_EVICT.items():
        if key in annotations and annotations[key] != allowing:
            yield Guard.DO_NOT_EVICT, f"it has the annotation {key}"
