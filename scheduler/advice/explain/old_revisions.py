"""A Pending pod that was made from an earlier template of its workload.

A StatefulSet waits for such a pod to become ready before it updates anything, so correcting the
template does not end the wait.
"""

from typing import NamedTuple

from msgspec.structs import replace

from scheduler.advice.explain.edits import Edit
from scheduler.inputs.api_server.creation import renamed
from scheduler.inputs.cluster.objects import ClusterObjects
from scheduler.inputs.manifest import Manifest, dig, is_stored
from scheduler.inputs.workloads import DAEMON_GENERATION, Workload, controller_of, daemon_node
from scheduler.kube.resources import Object
from scheduler.model.pod import Pod
from scheduler.model.selectors import parse_int64
from scheduler.simulation.assessment import PluginFailedError
from scheduler.simulation.controllers.replicas import Replicas
from scheduler.simulation.simulation import Simulation
from scheduler.simulation.simulator import Simulator


class OldRevision(NamedTuple):
    workload: Workload
    nodes: list[str]
    """Where a pod of the current template fits."""
    obstacle: str | None
    """Why that pod fits nowhere either."""
    fix: str
    edit: Edit

    def __str__(self) -> str:
        start = f"The pod is of an old revision of {self.workload}."
        if self.obstacle:
            return f"{start} A pod of the current template would not fit either: {self.obstacle}"
        return f"{start} A pod of the current template would fit."


def outdated_by(pod: Object, objects: ClusterObjects) -> Manifest | None:
    """The pod's workload, if the cluster's own records show that its template has changed since.

    A pod that merely differs from the template proves nothing, as webhooks change pods.
    """
    workload = objects.workload_of(pod)
    if workload.kind not in ("StatefulSet", "DaemonSet", "Deployment") or not is_stored(pod):
        return None
    if (manifest := objects.get(*workload)) is None or manifest in objects.replaced:
        return None
    body, labels = manifest.body, pod["metadata"].get("labels", {})
    if workload.kind == "StatefulSet":
        own, current = labels.get("controller-revision-hash"), dig(body, "status", "updateRevision")
    elif workload.kind == "DaemonSet":
        own = labels.get("pod-template-generation")
        current = dig(body, "metadata", "annotations", DAEMON_GENERATION)
    else:
        maker = objects.get("ReplicaSet", workload.namespace, controller_of(pod).get("name", ""))
        own, current = (dig(of, "spec", "template", "spec") for of in (maker and maker.body, body))
    return manifest if own and current and own != current else None


def judge_current_template(
    pod: Object, manifest: Manifest, simulation: Simulation
) -> OldRevision | None:
    """None if a user's rule fails on the pod that the current template makes."""
    name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
    is_stateful = manifest.kind == "StatefulSet"
    ordinal = (parse_int64(name.rpartition("-")[2]) or 0) if is_stateful else 0
    with simulation.transaction(cache_only=True):
        replicas = Replicas(manifest, simulation)
        is_daemon = manifest.kind == "DaemonSet"
        new = replicas.for_node(daemon_node(pod)) if is_daemon else replicas.for_ordinal(ordinal)
        # Under the old pod's identity, it can use that pod's ephemeral claims.
        current = simulation.read_pod(renamed(new, name, uid))
        try:
            assessment = simulation.engine.assess(current)
        except PluginFailedError:
            return None
        nodes, obstacle = assessment.nodes, assessment.message

    def edit(old: Pod, _: Simulator) -> Pod:
        rules = replace(current.rules, nodes=old.rules.nodes) if is_daemon else current.rules
        return replace(old, rules=rules, request=current.request)

    return OldRevision(Workload.of(manifest), nodes, obstacle, _fix(manifest, ordinal), edit)


def _fix(manifest: Manifest, ordinal: int) -> str:
    if manifest.kind == "Deployment":
        return (
            "Let the rollout finish, and resume it if it is paused: a deleted pod would come back "
            "with the old template"
        )
    spec = manifest.body["spec"]
    position = ordinal - (dig(spec, "ordinals", "start") or 0)
    if position < (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0):
        return (
            f"Lower updateStrategy.rollingUpdate.partition to {position}, and then delete the pod: "
            "below the partition it would come back with the old template"
        )
    return f"Delete the pod, so that {manifest} creates it again from the current template"
