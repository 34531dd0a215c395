"""Which workload a pod belongs to."""

from typing import NamedTuple

from scheduler.inputs.cluster.objects import World
from scheduler.inputs.manifest import Manifest, dig
from scheduler.inputs.validation.intent import REQUIRED
from scheduler.inputs.workloads.argo import ROLLOUT_HASH
from scheduler.kube.resources import Object

WORKLOAD_KINDS = (
    "Deployment",
    "Rollout",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "DaemonSet",
    "Job",
)
"""The kinds that keep a number of pods running."""

HASH_LABELS = {"Deployment": "pod-template-hash", "Rollout": ROLLOUT_HASH}
"""The kinds that make their pods through ReplicaSets, and the label that tells those apart."""


class Workload(NamedTuple):
    """A workload's identity. A pod that has no controller is its own workload."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: Manifest) -> "Workload":
        return cls(manifest.kind, manifest.namespace, manifest.name)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def controller_of(body: Object) -> Object:
    """The owner reference to an object's controller. Empty if there is none."""
    owners = body["metadata"].get("ownerReferences", ())
    return next((owner for owner in owners if owner.get("controller")), {})


def workload_of(pod: Object, world: World) -> Workload:
    namespace, owner = pod["metadata"]["namespace"], controller_of(pod)
    kind, name = owner.get("kind", "Pod"), owner.get("name", pod["metadata"]["name"])
    if kind == "ReplicaSet" and (workload := _owner_of(name, pod, world)):
        return workload
    return Workload(kind, namespace, name)


def daemon_node(pod: Object) -> str:
    """The node that a DaemonSet's pod is on, or is meant for."""
    term = dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", 0)
    return pod["spec"].get("nodeName") or dig(term, "matchFields", 0, "values", 0) or ""


def _owner_of(replica_set: str, pod: Object, world: World) -> Workload | None:
    namespace = pod["metadata"]["namespace"]
    if known := world.get("ReplicaSet", namespace, replica_set):
        owner = controller_of(known.body)
        kind = owner.get("kind", "")
        return Workload(kind, namespace, owner.get("name", "")) if kind in HASH_LABELS else None
    # A dump of nodes and pods has no ReplicaSets, but their names tell whose they are.
    name, _, suffix = replica_set.rpartition("-")
    for kind, label in HASH_LABELS.items():
        if name and suffix == dig(pod, "metadata", "labels", label):
            return Workload(kind, namespace, name)
    return None
