"""What is stuck but is not waiting for a node: refused replicas, and pods that cannot start."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler.advisor.owners import WORKLOAD_KINDS, Workload, controller_of, workload_of
from scheduler.advisor.pending.report import RefusedWorkload
from scheduler.advisor.reading.manifest import Manifest, dig, is_active
from scheduler.advisor.world import World
from scheduler.simulation.controllers.attachments import Attachments
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.simulation import Simulation

_CLASSES = {"priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"}


def refused_workloads(simulation: Simulation, namespace: str | None) -> Iterator[RefusedWorkload]:
    """The workloads that lack replicas because the API server refuses the next one."""
    world = simulation.world
    quotas, pods = simulation.quotas, defaultdict(list)
    suspects = [
        each
        for kind in WORKLOAD_KINDS
        for each in world.manifests(kind)
        if namespace in (None, each.namespace)
        and not (kind == "ReplicaSet" and controller_of(each.body))
        and (quotas.guards(each.namespace) or _names_a_missing_class(each, world))
    ]
    if not suspects:
        return
    namespaces, renewed = {each.namespace for each in suspects}, simulation.selection.renewed
    for pod in (each for each in world.manifests("Pod") if each.namespace in namespaces):
        if is_active(pod.body):
            pods[workload_of(pod.body, world)].append(pod.body)
    for manifest in suspects:
        if (workload := Workload.of(manifest)) in renewed:
            continue
        replicas = Replicas(manifest, simulation, pods[workload])
        body = next(iter(replicas), None)
        if body and (refusal := quotas.would_refuse(body, replicas.claims_for(body))):
            yield RefusedWorkload(workload, len(replicas), refusal)


def _names_a_missing_class(workload: Manifest, world: World) -> bool:
    """Whether a class is missing. A dump with no class of that kind may just omit them."""
    spec = dig(workload.body, "spec", "template", "spec") or {}
    return any(
        spec.get(field)
        and not world.get(kind, "", spec[field])
        and (world.reader or any(world.manifests(kind)))
        for field, kind in _CLASSES.items()
    )


def notes_on_attachments(simulation: Simulation, namespace: str | None) -> Iterator[str]:
    attachments, placed = Attachments(simulation), simulation.cluster.pods
    for manifest in simulation.world.manifests("Pod"):
        is_starting = dig(manifest.body, "status", "phase") == "Pending"
        pod = placed.get(manifest.body["metadata"]["uid"]) if is_starting else None
        if pod and namespace in (None, pod.namespace):
            for attached in attachments.elsewhere(pod, pod.node_name):
                yield f"{pod} is on {pod.node_name}, but cannot start: {attached}. {attached.fix}"
