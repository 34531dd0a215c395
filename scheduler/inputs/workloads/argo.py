"""An Argo Rollout may take its pod template from another workload, which `workloadRef` names."""

from collections.abc import Callable

from scheduler.inputs.manifest import Manifest, dig
from scheduler.kube.resources import Object

ROLLOUT_HASH = "rollouts-pod-template-hash"

Get = Callable[[str, str, str], Manifest | None]
"""Finds an object by its kind, namespace and name."""


def reference_of(manifest: Manifest) -> tuple[str, str, str] | None:
    reference = dig(manifest.body, "spec", "workloadRef") if manifest.kind == "Rollout" else None
    return (reference["kind"], manifest.namespace, reference["name"]) if reference else None


def resolved(rollout: Manifest, get: Get) -> Object | None:
    """The Rollout with its template and selector. None if they are not to be had."""
    if (reference := reference_of(rollout)) is None:
        return rollout.body
    source = get(*reference) if reference[0] in ("Deployment", "ReplicaSet") else None
    if source is None:
        return None
    own, taken = rollout.body["spec"], source.body["spec"]
    selector = own.get("selector") or taken.get("selector", {})
    return rollout.body | {"spec": own | {"template": taken["template"], "selector": selector}}


def retires_its_source(rollout: Manifest) -> bool:
    """Whether Argo scales the workload that it names to 0."""
    return dig(rollout.body, "spec", "workloadRef", "scaleDown") in ("onsuccess", "progressively")
