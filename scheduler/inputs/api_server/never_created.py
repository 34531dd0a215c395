"""Pods that the API server refuses however much room there is, though it accepts their workload."""

from scheduler.inputs.api_server.pod_security import pod_security_refusal
from scheduler.inputs.errors import AdmissionRefusal, RefusalReason
from scheduler.inputs.manifest import Manifest, dig, is_stored, is_terminating
from scheduler.kube.resources import Object
from scheduler.model.features import Release

_LONGEST_LABEL = 63
# A controller's hash of its template has up to 10 characters, and nearly always 9 or 10.
_LONGEST_STATEFUL_SET = _LONGEST_LABEL - len("-") - 10


def lasting_refusal(
    pod: Object, origin: Manifest, namespace: Object | None, release: Release
) -> AdmissionRefusal | None:
    """Why a new pod is refused. `origin` is that pod or its workload."""
    if refusal := _namespace_refusal(namespace):
        return refusal
    # The cluster records its own refusals, and a snapshot has no security contexts to judge.
    if is_stored(origin.body):
        return None
    labels = {} if origin.is_trimmed else dig(namespace, "metadata", "labels") or {}
    return _name_refusal(origin) or pod_security_refusal(pod, labels, release)


def _namespace_refusal(namespace: Object | None) -> AdmissionRefusal | None:
    if not namespace or not (
        is_terminating(namespace) or dig(namespace, "status", "phase") == "Terminating"
    ):
        return None
    return AdmissionRefusal(
        RefusalReason.NAMESPACE_TERMINATING,
        "Pod",
        "The API server",
        f"namespace {namespace['metadata']['name']} is being deleted",
        "Wait until it is gone and create it again, or use another namespace.",
    )


def _name_refusal(workload: Manifest) -> AdmissionRefusal | None:
    """A controller puts its workload's name into fields of the pod that allow less than a name."""
    name, spec = workload.name, workload.body["spec"]
    if workload.kind == "StatefulSet" and len(name) > _LONGEST_STATEFUL_SET:
        why = f"its label controller-revision-hash would be over {_LONGEST_LABEL} characters long"
        fix = f"Give the StatefulSet a name of at most {_LONGEST_STATEFUL_SET} characters."
    elif workload.kind == "StatefulSet" and "." in name:
        why, fix = "its hostname would have a dot", "Take the dots out of the StatefulSet's name."
    elif workload.kind == "Job" and len(name) > _LONGEST_LABEL and not spec.get("manualSelector"):
        why = f"its label job-name would be over {_LONGEST_LABEL} characters long"
        fix = f"Give the Job a name of at most {_LONGEST_LABEL} characters."
    elif workload.kind == "Job" and "." in name and spec.get("completionMode") == "Indexed":
        why, fix = "its hostname would have a dot", "Take the dots out of the Job's name."
    else:
        return None
    return AdmissionRefusal(RefusalReason.INVALID, "Pod", "The API server", why, fix)
