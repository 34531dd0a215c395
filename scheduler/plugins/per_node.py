"""Users' plugins that are plain functions of one pod and one node.

A function is handed a `NodeInfo`, which notes what is read of it. Every node that agrees on those
values would lead the function down the same path, so one call answers for them all.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import reduce
from numbers import Real
from operator import or_
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.nodes import NodeTable
from scheduler.model.node import Taint
from scheduler.model.pod import Pod
from scheduler.model.wire import Labels
from scheduler.plugins.interface import Change, Rejection
from scheduler.plugins.user_view import UserView

F = TypeVar("F", bound=Callable[..., Any])
Judge: TypeAlias = Callable[[Pod, "NodeInfo"], object]
_Input: TypeAlias = tuple[str, Hashable]
"""A property that was read, and its key. With the key None, it counts as different on each node."""

_MARK = "_py_scheduler_per_node"
_PODS = Change.POD_ADDED | Change.POD_REMOVED | Change.ROOM_FREED
_RETRY_ON = {
    "name": Change.NOTHING,
    "label": Change.NODE_LABELS,
    "annotation": Change.NODE_ANNOTATIONS,
    "taints": Change.NODE_TAINTS,
    "allocatable": Change.NODE_ALLOCATABLE,
    "pods": _PODS,
    "pods in domain": _PODS | Change.NODE_LABELS | Change.NODE_REMOVED,
}


class PerNode(NamedTuple):
    """The mark that `node_filter` or `node_score` leaves on a function."""

    step: str
    reason: str = ""

    @classmethod
    def of(cls, function: object) -> "PerNode | None":
        mark = getattr(function, _MARK, None)
        return mark if isinstance(mark, cls) else None

    def put_on(self, function: F) -> F:
        setattr(function, _MARK, self)
        return function

    def over_all_nodes(self, judge: Judge) -> Callable[..., Any]:
        """The function as a `filter` or a `score` method."""
        if self.step == "score":
            return lambda pod, view, feasible: _ask(judge, pod, view, feasible, _as_score).values
        return lambda pod, view: _rejections(judge, self.reason, pod, view)


def node_filter(reason: str) -> Callable[[F], F]:
    """Makes a filter of `function(pod, node)`, which returns whether the node may take the pod."""
    if not isinstance(reason, str):
        raise TypeError('node_filter needs a reason, as in @node_filter("node(s) were too old")')
    return PerNode("filter", reason).put_on


def node_score(function: F) -> F:
    """Makes a score of `function(pod, node)`, which returns a number from 0 to 100."""
    return PerNode("score").put_on(function)


class NodeInfo:
    """One node and its pods."""

    __slots__ = ("_columns", "_read", "_row", "_view")

    def __init__(self, view: UserView, row: int, columns: dict[_Input, Column]) -> None:
        self._view, self._row, self._columns = view, row, columns
        self._read: set[_Input] = set()

    def __repr__(self) -> str:
        return f"<NodeInfo {self.name}>"

    @property
    def name(self) -> str:
        self._read.add(("name", None))
        return self._view.nodes.name(self._row)

    @property
    def labels(self) -> Labels:
        return _TrackedLabels(self, self._view.nodes[self._row].labels, "label")

    @property
    def annotations(self) -> Labels:
        return _TrackedLabels(self, self._view.nodes[self._row].annotations, "annotation")

    @property
    def taints(self) -> tuple[Taint, ...]:
        nodes = self._view.nodes
        self._value(
            ("taints", ""), lambda: nodes.derive("taint codes", lambda: _taint_codes(nodes))
        )
        return nodes[self._row].taints

    @property
    def pods(self) -> list[Pod]:
        self._read.add(("pods", None))
        return self._view.pods_on(self._row)

    def allocatable(self, resource: str) -> int:
        return self._value(
            ("allocatable", resource), lambda: self._view.nodes.allocatable(resource)
        )

    def requested(self, resource: str) -> int:
        return self._value(("pods", resource), lambda: self._view.requested(resource))

    def count_pods(
        self,
        labels: Labels,
        *,
        namespace: str | None = None,
        all_namespaces: bool = False,
        topology_key: str | None = None,
    ) -> int:
        """The matching pods on the node or, with a `topology_key`, in its domain."""

        def count() -> Column:
            view = self._view
            column = view.count_pods(labels, namespace=namespace, all_namespaces=all_namespaces)
            return view.sum_over(topology_key, column) if topology_key else column

        key = (*labels.items(), namespace, all_namespaces, topology_key)
        return self._value(("pods in domain" if topology_key else "pods", key), count)

    def _value(self, read: _Input, column: Callable[[], Column]) -> int:
        if (values := self._columns.get(read)) is None:
            values = self._columns[read] = column()
        self._read.add(read)
        return int(values[self._row])


class _TrackedLabels(Mapping[str, str]):
    """A node's labels or annotations, which record the keys that are read."""

    __slots__ = ("_node", "_values", "_what")

    def __init__(self, node: NodeInfo, values: Labels, what: str) -> None:
        self._node, self._values, self._what = node, values, what

    def __getitem__(self, key: str) -> str:
        node, read = self._node, (self._what, key)
        if read not in node._columns:
            nodes = node._view.nodes
            column = nodes.label(key) if self._what == "label" else nodes.annotation(key)
            node._columns[read] = column.codes
        node._read.add(read)
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def __repr__(self) -> str:
        return repr(dict(self._whole()))

    def _whole(self) -> Labels:
        self._node._read.add((self._what, None))
        return self._values


def _taint_codes(nodes: NodeTable) -> Column:
    codes: dict[tuple[Taint, ...], int] = {}
    return np.array([codes.setdefault(node.taints, len(codes)) for node in nodes], np.int64)


class _Alike:
    """The nodes, in sets that agree on some inputs."""

    def __init__(self, read: frozenset[_Input], columns: Mapping[_Input, Column]) -> None:
        self.retry_on = reduce(or_, (_RETRY_ON[what] for what, _ in read), Change.NOTHING)
        self.reads_pods = Change.ROOM_FREED in self.retry_on
        self._is_everywhere, self._is_alone = not read, any(which is None for _, which in read)
        if self._is_everywhere or self._is_alone:
            return
        values = np.array([columns[each] for each in read])
        self._order = np.lexsort(values)
        begins = np.diff(values[:, self._order]).any(axis=0)
        self._is_alone = bool(begins.all())
        self._bounds = [0, *(np.flatnonzero(begins) + 1).tolist(), len(self._order)]
        self._group = np.zeros_like(self._order)
        self._group[self._order[1:]] = begins.cumsum()

    def rows(self, row: int) -> int | slice | Column:
        if self._is_alone or self._is_everywhere:
            return row if self._is_alone else slice(None)
        group = self._group[row]
        return self._order[self._bounds[group] : self._bounds[group + 1]]


class _Answers(NamedTuple):
    values: NDArray[Any]
    depend_on_pods: Mask
    retry_on: Change


def _ask(
    judge: Judge, pod: Pod, view: UserView, wanted: Mask, check: Callable[[Any], float]
) -> _Answers:
    values, depend_on_pods = np.zeros(len(wanted)), np.zeros_like(wanted)
    columns: dict[_Input, Column] = {}
    groupings: dict[frozenset[_Input], _Alike] = {}
    # The mask shares a bytearray's memory, so that `find` gives the next row without an answer.
    answered = bytearray((~wanted).tobytes())
    is_answered, row = np.frombuffer(answered, np.bool_), 0
    while (row := answered.find(0, row)) >= 0:
        node = NodeInfo(view, row, columns)
        answer = check(judge(pod, node))
        read = frozenset(node._read)
        if (alike := groupings.get(read)) is None:
            alike = groupings[read] = _Alike(read, columns)
        rows = alike.rows(row)
        values[rows], is_answered[rows] = answer, True
        if alike.reads_pods:
            depend_on_pods[rows] = True
    changes = reduce(or_, (each.retry_on for each in groupings.values()), Change.NOTHING)
    return _Answers(values, depend_on_pods, changes)


def _rejections(judge: Judge, reason: str, pod: Pod, view: UserView) -> list[Rejection]:
    wanted = view.nodes.everywhere() if view.scope is None else view.scope
    fits, preemptible, changes = _ask(judge, pod, view, wanted, _as_verdict)
    return [Rejection(wanted & (fits == 0), reason, preemptible=preemptible, retry_on=changes)]


def _as_verdict(answer: object) -> bool:
    if not (type(answer) is bool or isinstance(answer, np.bool_)):
        raise TypeError(f"a node_filter must return True or False, not {answer!r:.80}")
    return bool(answer)


def _as_score(answer: Any) -> float:
    if not isinstance(answer, int | float) and not isinstance(answer, Real):
        raise TypeError(f"a node_score must return a number, not {answer!r:.80}")
    return float(answer)
