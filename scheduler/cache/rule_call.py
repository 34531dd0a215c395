"""What a view knows of the user's rule that is reading it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from scheduler.cache.arrays import Column
from scheduler.cache.measures import PodQuery
from scheduler.cache.nodes import LabelColumn
from scheduler.model.selectors import Selector
from scheduler.model.wire import Labels


class PluginCall(Struct):
    namespace: str = "default"
    """The pod's namespace."""
    run: Callable[[Any], object] = lambda _view: None
    """Calls the rule again, on another view."""
    counted: dict[int, tuple[PodQuery, Column]] = {}
    """The columns that `count_pods` has returned, with their queries, by `id`."""
    _summed: list[NDArray[Any]] = []
    _shared: "PluginCall | None" = None

    def query(self, labels: Labels, namespace: str | None, all_namespaces: bool) -> PodQuery:
        if not isinstance(labels, Mapping) or not all(
            isinstance(each, str) for pair in labels.items() for each in pair
        ):
            raise TypeError(f'count_pods needs labels such as {{"app": "web"}}, not {labels!r:.80}')
        if not isinstance(namespace, str | None) or (namespace and all_namespaces):
            raise TypeError("count_pods takes the name of one namespace, or else all_namespaces")
        namespaces = None if all_namespaces else frozenset([namespace or self.namespace])
        return PodQuery(namespaces, Selector.of_labels(labels))

    def sum_over(self, label: LabelColumn, values: object, shared_view: Any) -> NDArray[Any]:
        """For each node, the sum of `values` over its domain.

        A node must see its own local differences, but not those of the domain's other nodes. So
        if there are any, the rule is run again on `shared_view`, which has none, and the other
        nodes' values are taken from that run.
        """
        column = np.asarray(values)
        if column.shape != label.codes.shape or column.dtype.kind not in "biuf":
            raise TypeError("sum_over needs a topology key, and then one number for each node")
        column = shared = column.astype(np.float64 if column.dtype.kind == "f" else np.int64)
        if shared_view:
            if self._shared is None:
                self._shared = PluginCall(self.namespace)
                self.run(shared_view.read_by(self._shared))
            shared = next(iter(self._shared._summed[len(self._summed) :]), column)
        self._summed.append(column)
        sums = np.zeros(len(label.code_of) + 1, shared.dtype)
        np.add.at(sums, label.codes, shared)
        return np.where(label.present, sums[label.codes] + (column - shared), 0)
