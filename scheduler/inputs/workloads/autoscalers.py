"""The bounds that HorizontalPodAutoscalers and KEDA's ScaledObjects set on workloads."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduler.inputs.manifest import POD_PATHS, Manifest, dig
from scheduler.model.selectors import parse_int64

AUTOSCALER_KINDS = ("HorizontalPodAutoscaler", "ScaledObject")
PAUSED = "autoscaling.keda.sh/paused"
PAUSED_REPLICAS = "autoscaling.keda.sh/paused-replicas"

_KEDA_MOST = 100


class Autoscaler(NamedTuple):
    manifest: Manifest
    least: int
    most: int
    least_field: str
    most_field: str

    def __str__(self) -> str:
        return f"{self.manifest.kind} {self.manifest.name}"

    def is_off_at(self, replicas: int) -> bool:
        """A HorizontalPodAutoscaler leaves a workload alone that is scaled to 0."""
        return replicas == 0 and self.least > 0 and self.manifest.kind != "ScaledObject"

    def settles(self, replicas: int) -> int:
        """A replica count brought within the autoscaler's bounds."""
        return 0 if self.is_off_at(replicas) else max(self.least, min(replicas, self.most))


def by_target(manifests: Iterable[Manifest]) -> dict[tuple[str, str, str], Autoscaler]:
    """By kind, namespace and name. A ScaledObject speaks for the autoscaler that it makes."""
    found = {}
    scalers = (each for each in manifests if each.kind in AUTOSCALER_KINDS)
    for manifest in sorted(scalers, key=lambda each: each.kind == "ScaledObject"):
        target = dig(manifest.body, "spec", "scaleTargetRef") or {}
        key = target.get("kind") or "Deployment", manifest.namespace, target.get("name", "")
        if key[0] in POD_PATHS and (autoscaler := _read(manifest)):
            found[key] = autoscaler
    return found


def _read(manifest: Manifest) -> Autoscaler | None:
    spec, annotations = manifest.body["spec"], manifest.body["metadata"].get("annotations", {})
    if manifest.kind != "ScaledObject":
        least, most = spec.get("minReplicas", 1), spec["maxReplicas"]
        return Autoscaler(manifest, least, most, "minReplicas", "maxReplicas")
    if (held := parse_int64(annotations.get(PAUSED_REPLICAS, ""))) is not None and held >= 0:
        return Autoscaler(manifest, held, held, PAUSED_REPLICAS, PAUSED_REPLICAS)
    if annotations.get(PAUSED, "false").lower() not in ("false", "f", "0"):
        return None
    least, most = spec.get("minReplicaCount", 0), spec.get("maxReplicaCount", _KEDA_MOST)
    return Autoscaler(manifest, least, most, "minReplicaCount", "maxReplicaCount")
