"""The view that a user's plugin is given, and the shapes of its `filter` and `score`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from scheduler.cache.arrays import Column, Mask, read_only
from scheduler.cache.measures import PodQuery
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.model.selectors import Selector
from scheduler.model.wire import Labels
from scheduler.plugins.interface import Rejection


class UserView(View):
    """Public as `scheduler.View`. It serves one call of one plugin, for a pod of `namespace`.

    `rerun` calls the plugin again on another view, which `sum_over` may need.
    """

    def __init__(
        self, view: View, namespace: str, rerun: Callable[["UserView"], object] = lambda _: None
    ) -> None:
        vars(self).update(vars(view))
        self._namespace, self._rerun = namespace, rerun
        self._counted: dict[int, tuple[PodQuery, Column]] = {}
        """The columns that `count_pods` has returned, with their queries, by `id`."""
        self._summed: list[NDArray[Any]] = []
        self._second_run: UserView | None = None

    def count_pods(
        self, labels: Labels, *, namespace: str | None = None, all_namespaces: bool = False
    ) -> Column:
        """The pods on each node that have all the labels: by default, in the pod's namespace."""
        if not isinstance(labels, Mapping) or not all(
            isinstance(each, str) for pair in labels.items() for each in pair
        ):
            raise TypeError(f'count_pods needs labels such as {{"app": "web"}}, not {labels!r:.80}')
        if not isinstance(namespace, str | None) or (namespace and all_namespaces):
            raise TypeError("count_pods takes the name of one namespace, or else all_namespaces")
        namespaces = None if all_namespaces else frozenset([namespace or self._namespace])
        query = PodQuery(namespaces, Selector.of_labels(labels))
        column = read_only(self.column(query))
        self._counted[id(column)] = query, column
        return column

    def sum_over(self, topology_key: str, column: NDArray[Any]) -> NDArray[Any]:
        """For each node, the column's sum over its domain. 0 for a node that lacks the key."""
        label = self.nodes.label(topology_key)
        if counted := self._counted.get(id(column)):
            return self.in_domain(counted[0], topology_key)
        own = np.asarray(column)
        if own.shape != label.codes.shape or own.dtype.kind not in "biuf":
            raise TypeError("sum_over needs a topology key, and then one number for each node")
        own = shared = own.astype(np.float64 if own.dtype.kind == "f" else np.int64)
        if self.has_local_changes:
            # A node must see its own local differences, but not those of its domain's other nodes.
            # Their values come from a second run of the plugin, on a view that has none.
            if self._second_run is None:
                self._second_run = UserView(self.without_local_changes(), self._namespace)
                self._rerun(self._second_run)
            shared = next(iter(self._second_run._summed[len(self._summed) :]), own)
        self._summed.append(own)
        sums = np.zeros(len(label.code_of) + 1, shared.dtype)
        np.add.at(sums, label.codes, shared)
        return np.where(label.present, sums[label.codes] + (own - shared), 0)


@runtime_checkable
class Filter(Protocol):
    def filter(self, pod: Pod, view: UserView) -> Iterable[Rejection]:
        """Every reason for which nodes cannot take the pod, the most important first."""


@runtime_checkable
class Score(Protocol):
    def score(self, pod: Pod, view: UserView, feasible: Mask) -> Column | None:
        """0 to 100 for each node, or None to be skipped. Only feasible nodes can win."""
