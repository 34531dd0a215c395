"""Finds the replicas that never become Pending, because the API server refuses to create them."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from scheduler.inputs.cluster.objects import ClusterObjects, workload_of
from scheduler.inputs.errors import AdmissionRefusal
from scheduler.inputs.manifest import Manifest, dig, is_active
from scheduler.inputs.workloads import HASH_LABELS, WORKLOAD_KINDS, Workload, controller_of
from scheduler.kube.resources import Object
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.simulation import Simulation

_CLASSES = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}


class RefusedWorkload(Struct, frozen=True):
    """A workload whose controller cannot create the replicas that it lacks."""

    workload: Workload
    missing: int
    refusal: AdmissionRefusal

    def to_json(self) -> Object:
        return {"workload": str(self.workload), "missing": self.missing} | self.refusal.to_json()


def refused_workloads(simulation: Simulation, namespace: str | None) -> Iterator[RefusedWorkload]:
    """The workloads that lack replicas because the API server refuses the next one."""
    objects = simulation.objects
    quotas, pods = simulation.quotas, defaultdict(list)
    suspects = [
        each
        for kind in WORKLOAD_KINDS
        for each in objects.manifests(kind)
        if namespace in (None, each.namespace)
        and not (kind == "ReplicaSet" and controller_of(each.body))
        and (quotas.guards(each.namespace) or _names_a_missing_class(each, objects))
    ]
    if not suspects:
        return
    namespaces, renewed = {each.namespace for each in suspects}, simulation.selection.renewed
    for pod in (each for each in objects.manifests("Pod") if each.namespace in namespaces):
        if is_active(pod.body):
            pods[workload_of(pod.body, objects)].append(pod.body)
    for manifest in suspects:
        if (workload := Workload.of(manifest)) in renewed:
            continue
        replicas = Replicas(manifest, simulation, pods[workload])
        body = next(iter(replicas), None)
        if body and (refusal := quotas.would_refuse(body, replicas.claims_for(body))):
            yield RefusedWorkload(workload, len(replicas), refusal)


def _names_a_missing_class(workload: Manifest, objects: ClusterObjects) -> bool:
    """Whether a class is missing. A dump with no class of that kind may just omit them."""
    spec = dig(workload.body, "spec", "template", "spec") or {}
    return any(
        spec.get(field)
        and not objects.get(kind, "", spec[field])
        and (objects.reader or any(objects.manifests(kind)))
        for field, kind in _CLASSES.items()
    )


def stalled_updates(simulation: Simulation, namespace: str | None) -> Iterator[RefusedWorkload]:
    """The rolling updates whose new pods are refused, though the workload lacks no replica."""
    objects = simulation.objects
    policies = (*objects.manifests("ResourceQuota"), *objects.manifests("LimitRange"))
    guarded = {each.namespace for each in policies if namespace in (None, each.namespace)}
    revisions = [
        each
        for each in objects.manifests("ReplicaSet")
        if each.namespace in guarded
        and controller_of(each.body).get("kind") in HASH_LABELS
        and dig(each.body, "spec", "replicas")
    ]
    if not revisions:
        return
    pods = defaultdict(list)
    for pod in (each for each in objects.manifests("Pod") if each.namespace in guarded):
        if is_active(pod.body):
            pods[pod.namespace, controller_of(pod.body).get("name")].append(pod.body)
    renewed = simulation.selection.renewed
    for revision in revisions:
        owner = controller_of(revision.body)
        workload = Workload(owner["kind"], revision.namespace, owner.get("name", ""))
        replicas = Replicas(revision, simulation, pods[revision.namespace, revision.name])
        body = None if workload in renewed else next(iter(replicas), None)
        if body and (refusal := simulation.quotas.would_refuse(body)):
            yield RefusedWorkload(workload, len(replicas), refusal)
