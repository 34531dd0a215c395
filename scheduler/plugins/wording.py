"""Phrases that the details of several plugins share."""

from collections.abc import Callable, Iterable

from scheduler.cache.measures import Measure
from scheduler.cache.view import View
from scheduler.model.node import Node
from scheduler.model.pod import Pod
from scheduler.model.wording import some_of


def name_pods(pods: Iterable[Pod]) -> str:
    names = sorted(map(str, pods))
    return f"pod{'s' if len(names) > 1 else ''} {some_of(names)}"


def name_pods_on(view: View, measure: Measure, row: int) -> str:
    """Names the pods of one node that a measure counts."""
    return name_pods(filter(measure.of, view.pods_on(row)))


def name_label(node: Node, key: str) -> str:
    return f"{key}={node.labels[key]}" if key in node.labels else f"no label {key}"


def pods_in_domain(view: View, measure: Measure, topology_key: str) -> Callable[[int], str]:
    """Returns a function from a node's row to the names of the pods counted in its domain."""
    names: dict[str | None, str] = {}

    def find(row: int) -> str:
        if not names:
            by_domain: dict[str | None, list[Pod]] = {}
            for pod in view.pods_counted_by(measure):
                node = view.nodes[view.nodes.rows[pod.node_name]]
                by_domain.setdefault(node.labels.get(topology_key), []).append(pod)
            names.update((domain, name_pods(pods)) for domain, pods in by_domain.items())
        return names.get(view.nodes[row].labels.get(topology_key), "")

    return find
