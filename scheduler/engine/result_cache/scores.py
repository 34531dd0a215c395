"""The scores of a kept result, and their total, updated on the nodes whose pods have changed."""

import numpy as np
from msgspec import Struct

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.view import View
from scheduler.engine.cycle.framework import run_score, strict_preference
from scheduler.engine.cycle.ranking import Ranking
from scheduler.engine.profile import Profile
from scheduler.model.pod import Pod
from scheduler.plugins.incremental.followers import FEW_ROWS, Scores
from scheduler.plugins.incremental.rules import SCORES, has_fixed_score


class _Followed(Struct):
    name: str
    weight: int
    follower: Scores
    unweighted: Column | None = None
    """The array that the follower gave last."""


class LastScores:
    def __init__(self, pod: Pod, profile: Profile, view: View) -> None:
        self._profile, self._view = profile, view
        self._seen = len(view.changes.rows)
        self._followed: list[_Followed] = []
        self._afresh: list[str] = []
        self._scores: dict[str, Column] = {}
        """Weighted, in the profile's order, of the plugins that do not run afresh."""
        self._total = np.zeros(len(view.nodes), np.int64)
        everywhere = view.nodes.everywhere()
        for name, plugin in profile.scorers.items():
            if has_fixed_score(plugin, pod, view):
                if (score := run_score(name, profile, pod, view, everywhere)) is not None:
                    self._scores[name] = score
                    self._total += score
            elif (follow := SCORES.get(type(plugin))) is None:
                self._afresh.append(name)
            elif follower := follow(plugin, pod, view):
                self._followed.append(_Followed(name, profile.weights[name], follower))
                self._scores[name] = np.zeros_like(self._total)

    def rank(self, pod: Pod, feasible: Mask) -> Ranking:
        self._catch_up(feasible)
        view, scores, total = self._view, self._scores, self._total
        for name in self._afresh:
            if (score := run_score(name, self._profile, pod, view, feasible)) is not None:
                scores, total = {**scores, name: score}, total + score
        if scores is not self._scores:
            scores = {name: scores[name] for name in self._profile.scorers if name in scores}
        return Ranking(view.nodes, feasible, scores, total, strict_preference(pod, view))

    def _catch_up(self, feasible: Mask) -> None:
        rows, total = self._view.changes.rows[self._seen :], self._total
        for each in self._followed:
            unweighted, weighted = each.follower(feasible), self._scores[each.name]
            if unweighted is each.unweighted and len(rows) <= FEW_ROWS:
                for row in rows:
                    if gain := each.weight * unweighted.item(row) - weighted.item(row):
                        weighted[row] += gain
                        total[row] += gain
            else:
                total -= weighted
                total += np.multiply(unweighted, each.weight, out=weighted)
                each.unweighted = unweighted
        # Last, since reading a count may restart the decision.
        self._seen += len(rows)
