"""How to carry out a change to a field that the API server does not let anyone update."""

from scheduler.inputs.cluster.objects import ClusterObjects
from scheduler.inputs.manifest import READ_KINDS, dig, is_stored
from scheduler.kube.resources import Object
from scheduler.model.devices import CLAIM, CLAIM_TEMPLATE
from scheduler.model.devices.pod_claims import ClaimReference

_REPLACE_THEIR_PENDING_PODS = ("Deployment", "Rollout", "DaemonSet")


def _exists(kind: str, namespace: str, name: str, objects: ClusterObjects) -> bool:
    """Whether the object is in the cluster, and not only in a file that is yet to be applied."""
    found = objects.get(kind, namespace, name) if kind in READ_KINDS else None
    return found is not None and is_stored(objects.replaced.get(found, found).body)


def how_to_change_pod(pod: Object, objects: ClusterObjects) -> str:
    """Empty if neither the pod nor its workload exists yet, so that editing the file is enough."""
    workload, is_created = objects.workload_of(pod), is_stored(pod)
    if not (is_created or _exists(*workload, objects)):
        return ""
    if workload.kind == "Pod":
        return "Most of a pod's spec cannot be changed: delete the pod, and create it again."
    if workload.kind == "Job":
        return f"A Job's template cannot be changed once it runs: create {workload} again."
    found = objects.get(*workload)
    on_delete = dig(found and found.body, "spec", "updateStrategy", "type") == "OnDelete"
    if is_created and (on_delete or workload.kind not in _REPLACE_THEIR_PENDING_PODS):
        return f"Make the change in {workload}, and then delete its Pending pods."
    return f"Make the change in the template of {workload}." * is_created


def how_to_change_devices(reference: ClaimReference, pod: Object, objects: ClusterObjects) -> str:
    namespace = pod["metadata"]["namespace"]
    kind, name = (
        CLAIM_TEMPLATE if reference.template else CLAIM,
        reference.template or reference.claim,
    )
    has_made_a_claim = bool(reference.template) and is_stored(pod)
    if not (has_made_a_claim or _exists(kind, namespace, name or "", objects)):
        return ""
    how = f"The spec of a {kind} cannot be changed: delete {name}, and create it again."
    if has_made_a_claim:
        how += " Then replace the Pending pods, whose claims were made from the old one."
    return how


def how_to_change_claim(name: str, pod: Object, objects: ClusterObjects) -> str:
    """For an unbound PersistentVolumeClaim, which holds no data yet."""
    workload, pod_name = objects.workload_of(pod), pod["metadata"]["name"]
    ephemeral = (each for each in pod["spec"].get("volumes", ()) if "ephemeral" in each)
    if name in (f"{pod_name}-{each['name']}" for each in ephemeral):
        return how_to_change_pod(pod, objects)
    is_created = _exists("PersistentVolumeClaim", workload.namespace, name, objects)
    is_from_template = workload.kind == "StatefulSet" and name.endswith(f"-{pod_name}")
    if is_from_template and (is_created or _exists(*workload, objects)):
        return (
            f"volumeClaimTemplates cannot be changed: delete {workload} with --cascade=orphan, "
            "and create it again." + f" Then delete claim {name} and its pod." * is_created
        )
    return f"A claim's spec cannot be changed: delete {name}, and create it again." * is_created
