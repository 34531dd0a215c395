"""Finds rolling updates whose new pods are refused, though the workload lacks no replica."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler.advisor.owners import HASH_LABELS, Workload, controller_of
from scheduler.advisor.pending.report import RefusedWorkload
from scheduler.advisor.reading.manifest import dig, is_active
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.simulation import Simulation


def stalled_updates(simulation: Simulation, namespace: str | None) -> Iterator[RefusedWorkload]:
    world = simulation.world
    policies = (*world.manifests("ResourceQuota"), *world.manifests("LimitRange"))
    guarded = {each.namespace for each in policies if namespace in (None, each.namespace)}
    revisions = [
        each
        for each in world.manifests("ReplicaSet")
        if each.namespace in guarded
        and controller_of(each.body).get("kind") in HASH_LABELS
        and dig(each.body, "spec", "replicas")
    ]
    if not revisions:
        return
    pods = defaultdict(list)
    for pod in (each for each in world.manifests("Pod") if each.namespace in guarded):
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
