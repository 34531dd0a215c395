"""Each node's victims for the last preemptor with the same rules, kept until the node changes."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from scheduler.cache.view import View
from scheduler.engine.cycle.filter_result import FilterResult
from scheduler.engine.preemption.victims import Candidate
from scheduler.engine.result_cache.signature import label_likeness, likeness
from scheduler.model.pausable import Pausable, finish
from scheduler.model.pod import Pod
from scheduler.plugins.incremental.rules import sees_one_node

Select: TypeAlias = Callable[[list[str]], Pausable[list[Candidate]]]
"""The candidates among some nodes, in their order."""
_Known: TypeAlias = dict[str, Candidate | None]

# Choosing victims among so few is not worth a pause.
_FEW_NODES = 16
_FEW_PODS = 100


def remembering(select: Select, filtered: FilterResult) -> Select:
    """`select` itself, where a node's victims can depend on the pods of other nodes."""
    pod, view, with_nominees = filtered.pod, filtered.view, filtered.views[0]
    key = (likeness(pod, view), label_likeness(pod, with_nominees))
    filters = filtered.profile.filters.values()
    if None in key or not view.can_keep:
        return select
    if not all(sees_one_node(plugin, pod, with_nominees) for plugin in filters):
        return select
    last = view.kept((_LastCandidates, key, pod.priority), lambda: _LastCandidates(pod, view))
    return partial(last.select, select, last.catch_up())


class _LastCandidates:
    def __init__(self, pod: Pod, view: View) -> None:
        self._pod, self._view = pod, view
        self._by_node: _Known = {}
        self._outdated: dict[str, None] = {}
        self._seen = len(view.changes.rows)
        self._budgets_revision = view.cluster.budgets.revision

    def catch_up(self) -> _Known:
        """For an attempt that starts. What changes in its pauses is left for the next.

        A paused attempt goes on adding what it saw before, so after a change it keeps its own.
        """
        view, budgets_revision = self._view, self._view.cluster.budgets.revision
        if self._budgets_revision != budgets_revision:
            self._by_node = {}
        elif changed := view.changes.rows[self._seen :]:
            self._by_node = self._by_node.copy()
            for node in map(view.nodes.name, changed):
                self._by_node.pop(node, None)
                self._outdated[node] = None
        self._seen, self._budgets_revision = len(view.changes.rows), budgets_revision
        return self._by_node

    def select(self, select: Select, known: _Known, nodes: list[str]) -> Pausable[list[Candidate]]:
        found: dict[str, Candidate] = {}
        if missing := [node for node in nodes if node not in known]:
            # A search costs about the same for one node as for several, so the others come along.
            with_others = list(dict.fromkeys(missing) | self._outdated)
            self._outdated.clear()
            if self._are_few(with_others):
                missing = with_others
            work = select(missing)
            candidates = finish(work) if self._are_few(missing) else (yield from work)
            found = {candidate.node: candidate for candidate in candidates}
            known.update((node, found.get(node)) for node in missing if not self._has_members(node))
        return [each for node in nodes if (each := known.get(node) or found.get(node))]

    def _are_few(self, nodes: list[str]) -> bool:
        return len(nodes) <= _FEW_NODES and sum(len(self._pods_on(n)) for n in nodes) <= _FEW_PODS

    def _has_members(self, node: str) -> bool:
        """What evicting a member costs depends on its fellows elsewhere."""
        return any(pod.group for pod in self._pods_on(node))

    def _pods_on(self, node: str) -> list[Pod]:
        row = self._view.nodes.rows.get(node)
        return [] if row is None else self._view.pods_on(row)
