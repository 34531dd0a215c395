"""Finds the fields that are valid in some release, but that this release refuses or drops."""

from collections.abc import Iterator
from typing import Any

from scheduler.documents.document import FieldPath
from scheduler.inputs.manifest import POD_PATHS, REQUIRED, Manifest, dig, is_stored
from scheduler.inputs.validation.checks import DISABLED_FIELD, INVALID_FIELD, Problem
from scheduler.inputs.validation.fields import label_value
from scheduler.kube.resources import Object
from scheduler.model.features import TABLE, Features, Gate
from scheduler.model.node import COMPARISONS

_ATTRIBUTES_CLASS = ("spec", "volumeAttributesClassName"), "volume_attributes_class"
# These fields bear on placement. The API server drops each unless its feature is on.
_GATED: dict[str, tuple[FieldPath, str]] = {
    **{
        kind: ((*path, "spec", "resources"), "pod_level_resources")
        for kind, path in POD_PATHS.items()
    },
    "PersistentVolume": _ATTRIBUTES_CLASS,
    "PersistentVolumeClaim": _ATTRIBUTES_CLASS,
    "CSIDriver": (("spec", "preventPodSchedulingIfMissing"), "volume_limit_scaling"),
}


def release_problems(manifest: Manifest, features: Features) -> Iterator[Problem]:
    """Yields the problems in this release. Stored objects and placed pods have none."""
    body = manifest.body
    if is_stored(body) or (manifest.kind == "Pod" and dig(body, "spec", "nodeName")):
        return
    spec = (*POD_PATHS[manifest.kind], "spec") if manifest.kind in POD_PATHS else ()
    if spec and features.required_node_values_are_validated:
        yield from _required_node_values(body, spec)
    if manifest.kind in _GATED:
        path, feature = _GATED[manifest.kind]
        if dig(body, *path) and not getattr(features, feature):
            yield _gated(path, "has no effect", feature, features, DISABLED_FIELD)
    if not features.toleration_comparisons:
        at = (*spec, "tolerations") if spec else ("scheduling", "tolerations")
        for path, toleration in _items(body, at):
            if (operator := dig(toleration, "operator")) in COMPARISONS:
                message = f"{operator} is not supported"
                yield _gated((*path, "operator"), message, "toleration_comparisons", features)


def _required_node_values(body: Object, spec: FieldPath) -> Iterator[Problem]:
    for term, _ in _items(body, (*spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")):
        for expression, _ in _items(body, (*term, "matchExpressions")):
            for path, value in _items(body, (*expression, "values")):
                if isinstance(value, str):
                    yield from (problem.under(*path) for problem in label_value(value))


def _items(body: Object, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(items := dig(body, *path), list):
        yield from (((*path, index), item) for index, item in enumerate(items))


def _gated(
    path: FieldPath, what: str, feature: str, features: Features, rule: str = INVALID_FIELD
) -> Problem:
    gate = TABLE[feature]
    assert isinstance(gate, Gate)
    return Problem(
        path,
        f"{what} in Kubernetes {features.release} without the feature gate {gate.name}",
        f"If your cluster has it on, pass --feature-gates {gate.name}=true.",
        rule,
    )
