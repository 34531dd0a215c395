"""Finds the skipped objects that may make pods, since an answer that omits those may be wrong."""

from collections.abc import Iterator, Sequence
from typing import Any

from scheduler.model.wording import some_of

# These custom resources are known to make no pods. API groups are matched by their ending.
_PODLESS_GROUPS = (
    *("k8s.io", "cert-manager.io", "external-secrets.io", "bitnami.com", "cilium.io"),
    *("networking.istio.io", "security.istio.io", "telemetry.istio.io", "linkerd.io"),
    *("traefik.io", "traefik.containo.us", "konghq.com", "projectcontour.io", "projectcalico.org"),
    *("kyverno.io", "gatekeeper.sh", "route.openshift.io", "image.openshift.io"),
    *("networking.gke.io", "cloud.google.com", "k8s.aws", "source.toolkit.fluxcd.io"),
    *("secrets-store.csi.x-k8s.io", "kueue.x-k8s.io", "karpenter.sh"),
)
_PODLESS_KINDS = {
    *("ServiceMonitor", "PodMonitor", "Probe", "PrometheusRule", "AlertmanagerConfig"),
    *("TriggerAuthentication", "ClusterTriggerAuthentication", "AppProject", "Queue", "PodGroup"),
}
_DEEPEST = 12


def may_make_pods(kind: str, api_version: str, body: Any) -> bool:
    """An object with a pod template may, and so may a custom resource that we do not know."""
    if kind == "CustomResourceDefinition":
        return False
    if _holds_containers(body, _DEEPEST):
        return True
    group = f".{api_version.rpartition('/')[0]}"
    is_podless = kind in _PODLESS_KINDS or group.endswith(tuple(f".{g}" for g in _PODLESS_GROUPS))
    return "." in group[1:] and not is_podless


def notes_on_unknown_workloads(unknown_workloads: Sequence[str]) -> Iterator[str]:
    if unknown_workloads:
        yield f"Skipped, though they may make pods: {some_of(unknown_workloads, 10)}."


def _holds_containers(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        if isinstance(value.get("containers"), list):
            return True
        value = [*value.values()]
    return (
        isinstance(value, list)
        and depth > 0
        and any(_holds_containers(each, depth - 1) for each in value)
    )
