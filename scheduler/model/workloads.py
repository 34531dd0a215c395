"""The objects around pods: their Namespaces, Services and controllers."""

from scheduler.model.selectors import LabelSelector, Selector, to_selector
from scheduler.model.wire import Json, Labels, Named, Wire, freeze, read, read_metadata


class Namespace(Named, frozen=True):
    labels: Labels


class PodSelection(Named, frozen=True):
    """A Service or a controller, reduced to its selector."""

    selector: Selector | None


class _SelectsByLabels(Wire, frozen=True):
    selector: dict[str, str] = {}


class _SelectsBySelector(Wire, frozen=True):
    selector: LabelSelector | None = None


def parse_namespace(obj: Json) -> Namespace:
    meta = read_metadata(obj)
    return Namespace(*meta.identity(namespaced=False), freeze(meta.labels))


def parse_selection_by_labels(obj: Json) -> PodSelection:
    """Parses a Service or a ReplicationController."""
    meta, labels = read_metadata(obj), read(obj.get("spec", {}), _SelectsByLabels).selector
    selector = Selector.of_labels(labels) if labels else None
    return PodSelection(*meta.identity(), selector)


def parse_selection(obj: Json) -> PodSelection:
    """Parses a ReplicaSet, a StatefulSet or a PodDisruptionBudget."""
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _SelectsBySelector)
    return PodSelection(*meta.identity(), to_selector(spec.selector))


def in_pods(value: int | str, replicas: int, round_up: bool) -> int:
    """A number of pods that may be written as a percentage of `replicas`."""
    if isinstance(value, int):
        return value
    return (int(value.removesuffix("%")) * replicas + 99 * round_up) // 100
