"""The resource rules. A node's result follows from that node alone."""

from functools import lru_cache, partial

import numpy as np

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.measures import Requested
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from scheduler.plugins.incremental.followers import FEW_ROWS, Fits, Scores
from scheduler.plugins.node_resources_fit import NodeResourcesFit
from scheduler.plugins.usage_formula import UsageFormula

_REMEMBERED_ROWS = 256


def room(plugin: NodeResourcesFit, pod: Pod, view: View) -> list[Fits]:
    amounts = tuple(pair for pair in pod.request.amounts.items() if plugin.counts(pair[0]))
    return [view.cached((_Room, amounts), lambda: _Room(amounts, view))]


def usage(
    plugin: NodeResourcesFit | NodeResourcesBalancedAllocation, pod: Pod, view: View
) -> Scores | None:
    """Workloads with the same request share it."""
    if (formula := plugin.formula(pod, view.features)) is None:
        return None
    return view.cached(
        (id(plugin), *formula.measures, formula.arguments), lambda: _Usage(formula, view)
    )


class _Room:
    def __init__(self, amounts: tuple[tuple[str, int], ...], view: View) -> None:
        self._view = view
        self._limits = [
            (Requested(resource), view.nodes.allocatable(resource) - amount)
            for resource, amount in amounts
        ]
        self._seen = len(view.changes.rows)
        self._fits = self._everywhere()

    def __call__(self) -> Mask:
        view = self._view
        rows = view.changes.rows[self._seen :]
        self._seen += len(rows)
        if len(rows) > FEW_ROWS:
            self._fits = self._everywhere()
        else:
            for row in rows:
                self._fits[row] = self._has_room(row)
        return self._fits

    def _everywhere(self) -> Mask:
        fits = self._view.nodes.everywhere()
        for measure, limit in self._limits:
            fits &= self._view.column(measure) <= limit
        return fits

    def _has_room(self, row: int) -> bool:
        view, node = self._view, self._view.nodes.name(row)
        for measure, limit in self._limits:  # noqa: SIM110 (a generator would double the cost)
            if view.amount(measure, node) > limit.item(row):
                return False
        return True


class _Usage:
    def __init__(self, formula: UsageFormula, view: View) -> None:
        self._formula, self._view = formula, view
        self._inputs = [(each, view.nodes.allocatable(each.resource)) for each in formula.measures]
        # The nodes of a pool fill up alike, so the same amounts come round again.
        self._of_one_node = lru_cache(_REMEMBERED_ROWS)(partial(_of_one_node, formula))
        self._seen = len(view.changes.rows)
        self._scores = formula.apply(formula.inputs(view))

    def __call__(self, feasible: Mask) -> Column:
        view = self._view
        rows = view.changes.rows[self._seen :]
        self._seen += len(rows)
        if len(rows) > FEW_ROWS:
            at = np.array(rows)
            self._scores[at] = self._formula.apply([it[at] for it in self._formula.inputs(view)])
            return self._scores
        for row in rows:
            amounts: list[int] = []
            node = view.nodes.name(row)
            for measure, allocatable in self._inputs:
                amounts += view.amount(measure, node), allocatable.item(row)
            self._scores[row] = self._of_one_node(*amounts)
        return self._scores


def _of_one_node(formula: UsageFormula, *amounts: int) -> int:
    return int(formula.apply([np.array([each], np.int64) for each in amounts])[0])
