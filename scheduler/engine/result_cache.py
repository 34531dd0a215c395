"""Results that are cached from one replica to the next, and updated only where nodes changed.

It says which nodes fit and how they score, exactly as `run_filters` and `run_scores` do. It keeps
no reasons, so a pod that fits nowhere goes through those.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.measures import MOST_ASKED_SINGLY
from scheduler.cache.view import View
from scheduler.engine.cycle.framework import (
    FilterStep,
    Framework,
    run_filter,
    run_score,
    strict_preference,
)
from scheduler.engine.cycle.verdicts import FilterResult, Ranking
from scheduler.engine.profile import Profile
from scheduler.model.devices.pod_claims import NO_CLAIMS
from scheduler.model.pod import Pod
from scheduler.model.request import Request
from scheduler.model.rules import Rules
from scheduler.model.volumes import NO_VOLUMES
from scheduler.plugins.devices.demand import wants_devices
from scheduler.plugins.incremental.followers import FEW_ROWS, Fits, Scores
from scheduler.plugins.incremental.rules import FILTERS, SCORES, has_fixed_filter, has_fixed_score
from scheduler.plugins.not_evaluated import rule_count


def likeness(pod: Pod, view: View) -> Hashable | None:
    """All but the labels. None for a pod that asks for devices, which is like no other.

    Whoever keeps it must keep the pod too, since equal requests are told by their identity.
    """
    if pod.claims is not NO_CLAIMS and wants_devices(pod, view.cluster):
        return None
    return (
        pod.scheduler_name,
        pod.namespace,
        pod.rules,
        id(pod.request),
        pod.needed_features,
        pod.volumes == NO_VOLUMES,
        pod.volumes.images,
    )


def label_likeness(pod: Pod, view: View) -> Hashable | None:
    """What the labels mean to the rules. Replicas may differ in others, as a StatefulSet's do.

    None if the pod has too many rules, or too many terms select it, to follow them one by one.
    """
    if rule_count(pod) > MOST_ASKED_SINGLY or len(terms := view.terms_on(pod)) > MOST_ASKED_SINGLY:
        return None
    return tuple(map(pod.labels.get, _keys_read(pod.rules))), frozenset(terms.items())


def _keys_read(rules: Rules) -> Iterator[str]:
    for selector in (*(t.selector for t in rules.affinity), *(c.selector for c in rules.spread)):
        yield from sorted(each.key for each in (selector.requirements if selector else ()))
    for constraint in rules.spread:
        yield from constraint.match_label_keys


class _Followed(Struct):
    name: str
    weight: int
    follower: Scores
    unweighted: Column | None = None
    """The array that the follower gave last."""


class ScoreCache:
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


_MOST_REQUESTS = 256


class CachedResult:
    def __init__(self, pod: Pod, profile: Profile, view: View) -> None:
        self.profile = profile
        self._pod, self._view = pod, view
        self._fixed = view.nodes.everywhere()
        self._followers: list[Fits] = []
        self._afresh: list[tuple[str, str, FilterStep]] = []
        self._scores: ScoreCache | None = None
        for name, first in profile.all_pre_filters.items():
            self._add("PreFilter", name, first, first.pre_filter)
        for name, plugin in profile.filters.items():
            follow = FILTERS.get(type(plugin))
            if follow and (followers := follow(plugin, pod, view)) is not None:
                self._followers += followers
            else:
                self._add("Filter", name, plugin, plugin.filter)

    def _add(self, step: str, name: str, plugin: object, rule: FilterStep) -> None:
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
        self._scores = self._scores or ScoreCache(pod, self.profile, self._view)
        return self._scores.rank(pod, feasible)


class CachedFit(NamedTuple):
    """Some nodes fit. `filtered` has no rejections."""

    filtered: FilterResult
    cached_result: CachedResult

    def rank(self, among: Mask | None = None) -> Ranking:
        feasible = self.filtered.feasible
        return self.cached_result.rank(
            self.filtered.pod, feasible if among is None else feasible & among
        )


class ResultCache:
    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._previous: tuple[object, CachedResult | None] = (None, None)
        self._requests: LRUCache[int, Request] = LRUCache(_MOST_REQUESTS)

    def fit(self, pod: Pod, view: View, has_replicas: bool = False) -> CachedFit | None:
        """None if no node fits, or if the pod cannot be followed or is not worth it."""
        if not (view.is_cacheable and view.nodes) or (like := likeness(pod, view)) is None:
            return None
        if id(pod.request) not in self._requests:
            self._requests[id(pod.request)] = pod.request
            # With no usage scores to share, a kept result costs more than the plain rules.
            if not has_replicas:
                return None
        if (moment := (like, pod.labels, view.identity, view.changes.version)) != self._previous[0]:
            self._previous = (moment, self._find(pod, like, view))
        if (cached_result := self._previous[1]) is None:
            return None
        feasible, views = cached_result.feasible(pod), self._framework.views(pod, view)
        profile = cached_result.profile
        if len(views) > 1 and np.count_nonzero(feasible):
            for name, plugin in profile.filters.items():
                for rejection in run_filter("Filter", name, plugin.filter, pod, views[0]):
                    feasible &= ~rejection.nodes
        if not np.count_nonzero(feasible):
            return None
        return CachedFit(FilterResult(pod, profile, views, feasible, ()), cached_result)

    def _find(self, pod: Pod, like: Hashable, view: View) -> CachedResult | None:
        if (labels := label_likeness(pod, view)) is None:
            return None
        profile = self._framework.configuration.profile(pod.scheduler_name)
        return view.cached((like, labels), lambda: CachedResult(pod, profile, view))


_MOST_KEPT = 32


class FailureCache:
    """It follows no events: its owner must `clear` it whenever the cluster changes."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._kept: deque[tuple[Pod, FilterResult]] = deque(maxlen=_MOST_KEPT)

    def clear(self) -> None:
        self._kept.clear()

    def can_serve(self, pod: Pod) -> bool:
        """Whether the filters ignore all that sets the pod apart, such as its name and its age."""
        framework = self._framework
        return not (
            pod.member_of
            or pod.volumes.claims
            or pod.rules.options.relax_spread_after is not None
            or pod.nominated_node
            or framework.nominations.node_of(pod.uid)
            or framework.configuration.profile(pod.scheduler_name).has_custom_filters
            or wants_devices(pod, framework.cluster)
        )

    def keep(self, filtered: FilterResult) -> None:
        self._kept.appendleft((_anonymous(filtered.pod), filtered))

    def of_replica(self, pod: Pod) -> FilterResult | None:
        like = _anonymous(pod) if self._kept else None
        return next((filtered for other, filtered in self._kept if other == like), None)


def _anonymous(pod: Pod) -> Pod:
    return replace(pod, uid="", name="", created_at=0.0, condition=None)
