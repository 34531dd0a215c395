"""The last result for pods with the same rules, worked out again only where something changed.

It says which nodes fit and how they score, exactly as `run_filters` and `run_scores` do. It keeps
no reasons, so a pod that fits nowhere goes through those.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from scheduler.cache.arrays import Mask
from scheduler.cache.view import View
from scheduler.engine.cycle.filter_result import FilterResult
from scheduler.engine.cycle.framework import FilterRule, Framework, run_filter
from scheduler.engine.cycle.ranking import Ranking
from scheduler.engine.profile import Profile
from scheduler.engine.result_cache.scores import LastScores
from scheduler.engine.result_cache.signature import label_likeness, likeness
from scheduler.model.pod import Pod
from scheduler.model.request import Request
from scheduler.plugins.incremental.followers import Fits
from scheduler.plugins.incremental.rules import FILTERS, has_fixed_filter

_MOST_REQUESTS = 256


class LastResult:
    def __init__(self, pod: Pod, profile: Profile, view: View) -> None:
        self.profile = profile
        self._pod, self._view = pod, view
        self._fixed = view.nodes.everywhere()
        self._followers: list[Fits] = []
        self._afresh: list[tuple[str, str, FilterRule]] = []
        self._scores: LastScores | None = None
        for name, first in profile.all_pre_filters.items():
            self._add("PreFilter", name, first, first.pre_filter)
        for name, plugin in profile.filters.items():
            follow = FILTERS.get(type(plugin))
            if follow and (followers := follow(plugin, pod, view)) is not None:
                self._followers += followers
            else:
                self._add("Filter", name, plugin, plugin.filter)

    def _add(self, step: str, name: str, plugin: object, rule: FilterRule) -> None:
        if not has_fixed_filter(plugin, self._pod):
            self._afresh.append((step, name, rule))
            return
        for rejection in run_filter(step, name, rule, self._pod, self._view):
            self._fixed &= ~rejection.nodes

    def feasible(self, pod: Pod) -> Mask:
        feasible = self._fixed.copy()
        for fits in self._followers:
            feasible &= fits()
        for step, name, rule in self._afresh:
            for rejection in run_filter(step, name, rule, pod, self._view):
                feasible &= ~rejection.nodes
        return feasible

    def rank(self, pod: Pod, feasible: Mask) -> Ranking:
        """Good until the next change in the cluster."""
        if np.count_nonzero(feasible) < 2:
            return Ranking(self._view.nodes, feasible, {}, np.zeros(len(feasible), np.int64))
        # From the pod at hand: terms that do not select it may by now select the first.
        self._scores = self._scores or LastScores(pod, self.profile, self._view)
        return self._scores.rank(pod, feasible)


class Fit(NamedTuple):
    """Some nodes fit. `filtered` has no rejections."""

    filtered: FilterResult
    last_result: LastResult

    def rank(self, among: Mask | None = None) -> Ranking:
        feasible = self.filtered.feasible
        return self.last_result.rank(
            self.filtered.pod, feasible if among is None else feasible & among
        )


class LastResults:
    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._previous: tuple[object, LastResult | None] = (None, None)
        self._requests: LRUCache[int, Request] = LRUCache(_MOST_REQUESTS)

    def fit(self, pod: Pod, view: View, has_replicas: bool = False) -> Fit | None:
        """None if no node fits, or if the pod cannot be followed or is not worth it."""
        if not (view.can_keep and view.nodes) or (like := likeness(pod, view)) is None:
            return None
        if id(pod.request) not in self._requests:
            self._requests[id(pod.request)] = pod.request
            # With no usage scores to share, a kept result costs more than the plain rules.
            if not has_replicas:
                return None
        if (moment := (like, pod.labels, view.identity, view.changes.version)) != self._previous[0]:
            self._previous = (moment, self._find(pod, like, view))
        if (last_result := self._previous[1]) is None:
            return None
        feasible, views = last_result.feasible(pod), self._framework.views(pod, view)
        profile = last_result.profile
        if len(views) > 1 and np.count_nonzero(feasible):
            for name, plugin in profile.filters.items():
                for rejection in run_filter("Filter", name, plugin.filter, pod, views[0]):
                    feasible &= ~rejection.nodes
        if not np.count_nonzero(feasible):
            return None
        return Fit(FilterResult(pod, profile, views, feasible, ()), last_result)

    def _find(self, pod: Pod, like: Hashable, view: View) -> LastResult | None:
        if (labels := label_likeness(pod, view)) is None:
            return None
        profile = self._framework.configuration.profile(pod.scheduler_name)
        return view.kept((like, labels), lambda: LastResult(pod, profile, view))
