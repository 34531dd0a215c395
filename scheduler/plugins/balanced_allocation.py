"""NodeResourcesBalancedAllocation: prefers nodes whose resources end up equally full.

With `balance_scores_improvement`, it prefers those whose balance the pod improves the most.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.measures import Requested
from scheduler.cache.view import View
from scheduler.model.features import Features
from scheduler.model.pod import Pod
from scheduler.model.quantity import CPU, MEMORY
from scheduler.model.wire import Record
from scheduler.plugins.incremental import UsageFormula
from scheduler.plugins.interface import FIXED, MAX_SCORE, Dependency, Plugin, ScoreForm
from scheduler.plugins.node_resources_fit import is_scored

_NO_IMPROVEMENT = 75


class NodeResourcesBalancedAllocation(Plugin, Record, frozen=True):
    resources: tuple[str, ...] = (CPU, MEMORY)

    def score(self, pod: Pod, view: View, feasible: Mask) -> Column | None:
        formula = self.formula(pod, view.features)
        return formula.score(pod, view) if formula else None

    def sign(self, pod: Pod, view: View) -> Hashable:
        return frozenset(pod.request.amounts.items())

    def depends_on(self, pod: Pod, view: View) -> Dependency:
        return Dependency.OWN_PODS

    def incremental_score(self, pod: Pod, view: View) -> ScoreForm:
        formula = self.formula(pod, view.features)
        return formula.incremental(view) if formula else FIXED

    def formula(self, pod: Pod, features: Features) -> UsageFormula | None:
        amounts = pod.request.amounts
        # Pods that ask for nothing would all pile onto the one best balanced node.
        if features.balance_skips_empty_requests and amounts.keys().isdisjoint(self.resources):
            return None
        scored = [each for each in self.resources if is_scored(each, amounts)]
        improvement = features.balance_scores_improvement
        if len(scored) < 2:
            return UsageFormula.constant(_NO_IMPROVEMENT if improvement else MAX_SCORE)
        wanted = tuple(amounts.get(each, 0) for each in scored)
        function = _score_improvement if improvement else _score
        return UsageFormula(tuple(map(Requested, scored)), function, wanted)


def _score_improvement(wanted: Sequence[int], inputs: Sequence[Column]) -> Column:
    return _NO_IMPROVEMENT + (_score(wanted, inputs) - _score([0] * len(wanted), inputs)) // 2


def _score(wanted: Sequence[int], inputs: Sequence[Column]) -> Column:
    fractions, offered = [], []
    columns = zip(wanted, inputs[::2], inputs[1::2], strict=True)
    for amount, requested, allocatable in columns:
        fractions.append(np.minimum(requested + amount, allocatable) / np.maximum(allocatable, 1))
        offered.append(allocatable > 0)
    if len(fractions) == 2:
        deviation = np.abs((fractions[0] - fractions[1]) / 2) * (offered[0] & offered[1])
    else:
        deviation = _deviation(np.array(fractions), np.array(offered))
    scores: Column = ((1 - deviation) * MAX_SCORE).astype(np.int64)
    return scores


def _deviation(fractions: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The standard deviation over each node's resources. For two, upstream halves the gap."""
    count = offered.sum(axis=0)
    mean = fractions.sum(axis=0) / np.maximum(count, 1)
    variance = ((fractions - mean) ** 2 * offered).sum(axis=0) / np.maximum(count, 1)
    gap = fractions.max(axis=0) - fractions.min(axis=0, where=offered, initial=1)
    deviation: np.ndarray = np.where(count == 2, gap / 2, np.sqrt(variance))
    return deviation
