"""The map: a card for each of a few nodes, or a tile for each of many."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from scheduler.inputs.workloads import Workload
from scheduler.kube.resources import Object
from scheduler.model.node import Node
from scheduler.model.selectors import ZONE
from scheduler.ui.address import Address
from scheduler.ui.pods_by_node import PodsByNode, PodSummary, ResourceUsage

MOST_CARDS = 96
CARDS_A_PAGE = 48
GROUPS_A_PAGE = 24
GONE = "Taken away"
"""This is the mark of a node whose room does not count."""

_MOST_PODS = 1_500
_MOST_PODS_A_CARD = 60
_MOST_TILE_BYTES = 600_000
_TILE_BYTES = 32
"""This is the size of a tile's JSON, without the node's name."""
_MOST_TAINTS = 3
_MOST_RESOURCES = 8
_MOST_KEYS = 200
_DIGITS = re.compile(r"(\d+)")

T = TypeVar("T")


class Highlight:
    def __init__(self, pods_by_node: PodsByNode, address: Address) -> None:
        parts = address.workload.split("/", 2)
        self.workload = Workload(*parts) if len(parts) == 3 else None
        self.search = address.search.strip().lower()
        self._namespace = address.namespace
        self.pods = [*self._find(pods_by_node)]
        self.is_on = bool(self.workload or self.pods)
        """This says whether any pods are picked, so that the others are drawn faint."""
        self.by_node = Counter(pod.node for pod in self.pods)

    def shows(self, pod: PodSummary) -> bool:
        return self._namespace in ("", pod.workload.namespace)

    def picks(self, pod: PodSummary) -> bool:
        return pod.workload == self.workload if self.workload else self.search in pod.key

    def finds(self, node: str) -> bool:
        """Says whether a node is shown. All are for a workload, to show its spread."""
        return bool(self.workload) or self.search in node or node in self.by_node

    def _find(self, pods_by_node: PodsByNode) -> Iterable[PodSummary]:
        if self.workload:
            return pods_by_node.of_workload(self.workload)
        if not (search := self.search):
            return ()
        return filter(self.shows, [pod for key, pod in pods_by_node.pods.items() if search in key])


def badge(workload: Sequence[str], pods_by_node: PodsByNode) -> Object:
    kind, namespace, name = workload
    colour = pods_by_node.colours.get(Workload(kind, namespace, name), 0)
    return {"kind": kind, "namespace": namespace, "name": name, "colour": colour}


class Mark(NamedTuple):
    """What a view says of a node."""

    name: str
    """Nodes whose marks have one name share an entry in the legend."""
    tone: str
    sign: str
    """This is a character or two, so that colour is not the only cue."""
    text: str


class NodeMap:
    def __init__(
        self, pods_by_node: PodsByNode, address: Address, marks: Mapping[str, Mark] | None = None
    ) -> None:
        self._pods_by_node, self._address, self._marks = pods_by_node, address, marks or {}
        self.highlight = Highlight(pods_by_node, address)
        self.key = address.group or ZONE
        self._badges: dict[tuple[str, ...], int] = {}

    def to_json(self) -> Object:
        address, groups = self._address, self.groups(filter(self._is_shown, self._all))
        shown = sum(map(len, groups.values()))
        is_summary = shown > MOST_CARDS and address.within is None
        if is_summary:
            values, page, pages = _page([*groups], GROUPS_A_PAGE, address.page)
            drawn = self._tiled({value: groups[value] for value in values})
        else:
            nodes = [node for members in groups.values() for node in members]
            size = MOST_CARDS if shown <= MOST_CARDS else CARDS_A_PAGE
            nodes, page, pages = _page(nodes, size, address.page)
            most = min(_MOST_PODS // max(len(nodes), 1), _MOST_PODS_A_CARD)
            drawn = [
                self._group(value, groups[value]) | {"cards": [self._card(n, most) for n in own]}
                for value, own in self.groups(nodes).items()
            ]
        keys = Counter(key for node in self._all for key in node.labels)
        return {
            "key": self.key,
            "keys": sorted({self.key, ZONE, *dict(keys.most_common(_MOST_KEYS))}),
            "nodes": len(self._pods_by_node.nodes),
            "shown": shown,
            "isSummary": is_summary,
            "page": page,
            "pages": pages,
            "groups": drawn,
            "node": self._details(),
            "workloads": [badge(workload, self._pods_by_node) for workload in self._badges],
        }

    def groups(self, nodes: Iterable[Node]) -> dict[str, list[Node]]:
        """Groups nodes by the label's value, in natural order. Unlabelled nodes come last."""
        groups = defaultdict(list)
        for node in sorted(nodes, key=lambda node: _natural(node.name)):
            groups[node.labels.get(self.key, "")].append(node)
        return {v: groups[v] for v in sorted(groups, key=lambda v: (not v, _natural(v)))}

    @property
    def _all(self) -> Iterable[Node]:
        return self._pods_by_node.nodes.values()

    def _is_shown(self, node: Node) -> bool:
        within, only = self._address.within, self._address.only
        if within is not None and node.labels.get(self.key, "") != within:
            return False
        if only and not ((mark := self._marks.get(node.name)) and mark.name == only):
            return False
        return self.highlight.finds(node.name)

    def _group(self, value: str, nodes: Sequence[Node]) -> Object:
        used: Counter[str] = Counter()
        total: Counter[str] = Counter()
        for node in nodes:
            if not ((mark := self._marks.get(node.name)) and mark.name == GONE):
                for each in self._pods_by_node.usage(node):
                    used[each.resource] += each.used
                    total[each.resource] += each.total
        return {
            "value": value,
            "nodes": len(nodes),
            "usage": [ResourceUsage(name, used[name], total[name]) for name in total][
                :_MOST_RESOURCES
            ],
            "picked": self._picked(*(node.name for node in nodes)),
        }

    def _tiled(self, groups: Mapping[str, Sequence[Node]]) -> list[Object]:
        size = sum(len(node.name) + _TILE_BYTES for nodes in groups.values() for node in nodes)
        share = min(_MOST_TILE_BYTES / size, 1)
        return [
            self._group(value, nodes)
            | {"tiles": [self._tile(node) for node in nodes[: round(len(nodes) * share)]]}
            for value, nodes in groups.items()
        ]

    def _tile(self, node: Node) -> tuple[object, ...]:
        usage = (
            u for u in self._pods_by_node.usage(node) if self._address.fill in ("", u.resource)
        )
        fill = max((100 * each.used // each.total for each in usage if each.total), default=0)
        closed = "cordoned" if node.unschedulable else "tainted" if node.taints else ""
        mark = self._marks.get(node.name)
        look = (mark.tone, mark.sign) if mark else ()
        return node.name, fill, closed, self._picked(node.name), *look

    def _card(self, node: Node, most_pods: int, most_taints: int = _MOST_TAINTS) -> Object:
        pods = [*filter(self.highlight.shows, self._pods_by_node.on_node(node.name))]
        pods.sort(key=lambda pod: (pod.workload, pod.name))
        if len(pods) > most_pods:
            pods.sort(key=lambda pod: not (pod.state or self.highlight.picks(pod)))
        mark = self._marks.get(node.name)
        return {
            "name": node.name,
            "usage": self._pods_by_node.usage(node)[:_MOST_RESOURCES],
            "cordoned": node.unschedulable,
            "taints": [str(each) for each in node.taints[:most_taints]],
            "moreTaints": len(node.taints[most_taints:]),
            "pods": [self._pod(each) for each in pods[:most_pods]],
            "morePods": len(pods[most_pods:]),
            "picked": self._picked(node.name),
            "mark": mark and mark._asdict(),
        }

    def _pod(self, pod: PodSummary) -> tuple[str, int, str, bool]:
        """The pod's workload is sent as an index into the map's list of workloads."""
        workload = self._badges.setdefault(pod.workload, len(self._badges))
        return pod.name, workload, pod.state, self.highlight.is_on and not self.highlight.picks(pod)

    def _picked(self, *nodes: str) -> int | None:
        return sum(self.highlight.by_node[name] for name in nodes) if self.highlight.is_on else None

    def _details(self) -> Object | None:
        if node := self._pods_by_node.nodes.get(self._address.node):
            labels = sorted(node.labels.items())[:_MOST_KEYS]
            return self._card(node, most_pods=250, most_taints=50) | {"labels": labels}
        return None


def legend(marks: Mapping[str, Mark]) -> list[Object]:
    """Makes an entry for each mark's name, with an example node, the commonest first."""
    counts = Counter(mark.name for mark in marks.values())
    first = {mark.name: node for node, mark in reversed([*marks.items()])}
    return [
        marks[first[name]]._asdict() | {"count": count, "node": first[name]}
        for name, count in counts.most_common()
    ]


def _page(items: list[T], size: int, wanted: int) -> tuple[list[T], int, int]:
    pages = max(-(-len(items) // size), 1)
    page = min(wanted, pages)
    return items[(page - 1) * size : page * size], page, pages


def _natural(name: str) -> str:
    """Puts node-9 before node-10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), name)
