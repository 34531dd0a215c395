"""Some API servers add a namespace's own node selector to each of its pods."""

from collections.abc import Iterable, Iterator

from scheduler.inputs.manifest import dig, is_stored
from scheduler.kube.resources import Object

OF_A_PROJECT = "openshift.io/node-selector"
NAMESPACE_SELECTORS = ("scheduler.alpha.kubernetes.io/node-selector", OF_A_PROJECT)

Entry = tuple[str, str, str]
"""One label of such a selector: the annotation that gives it, its key and its value."""


def namespace_selector(namespace: Object | None) -> Iterator[Entry]:
    for annotation in NAMESPACE_SELECTORS:
        for entry in (dig(namespace, "metadata", "annotations", annotation) or "").split(","):
            key, equals, value = entry.partition("=")
            if equals:
                yield annotation, key.strip(), value.strip()


def enforced_selectors(
    namespaces: Iterable[Object], pods: Iterable[Object]
) -> dict[str, list[Entry]]:
    """Each namespace's selector. PodNodeSelector counts as off if the newest pod escaped it."""
    found = {
        each["metadata"]["name"]: entries
        for each in namespaces
        if (entries := [*namespace_selector(each)])
    }
    created = [p for p in pods if p["metadata"].get("namespace") in found] if found else []
    created.sort(key=lambda pod: pod["metadata"].get("creationTimestamp", ""))
    newest = {pod["metadata"]["namespace"]: pod for pod in created if is_stored(pod)}
    for name, pod in newest.items():
        found[name] = [
            (annotation, key, value)
            for annotation, key, value in found[name]
            if annotation == OF_A_PROJECT or dig(pod, "spec", "nodeSelector", key) == value
        ]
    return found
