"""What the engine says of one pod. It holds only while the cluster stays as it was."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.cluster import Reservations
from scheduler.engine.cycle.framework import run_filters, run_scores
from scheduler.engine.cycle.verdicts import FilterResult, Ranking
from scheduler.engine.profile import BUILT_IN
from scheduler.engine.scheduler import Scheduler
from scheduler.model.annotations import NO_OPTIONS
from scheduler.model.pod import Pod
from scheduler.plugins.interface import Rejection
from scheduler.plugins.strict_preferences import preference


class PlannedEviction(NamedTuple):
    """How preemption would make room."""

    node: str
    victims: Sequence[Pod]
    budget_violations: int
    equal_nodes: int
    """How many other nodes would do as well."""


class PreemptionOutcome(NamedTuple):
    """If both fields are None, preemption was tried and would not help."""

    eviction: PlannedEviction | None = None
    why_not_tried: str | None = None


class Assessment:
    """Each rejection comes with its plugin's name. Its `cause` says what kind of thing it is."""

    def __init__(self, filtered: FilterResult, scheduler: Scheduler, is_relaxed: bool) -> None:
        self._filtered, self._scheduler = filtered, scheduler
        self.pod = filtered.pod
        self.is_relaxed = is_relaxed
        """No node met the hard spread, so `pod` has it as a soft one."""
        self.profile = filtered.profile
        self.view = filtered.view
        self.feasible = filtered.feasible

    @property
    def nodes(self) -> list[str]:
        """The names of the nodes that fit."""
        return self.view.nodes.names(self.feasible)

    @property
    def message(self) -> str | None:
        """Why no node fits, in kube-scheduler's words. None if one does."""
        return self._filtered.message

    @property
    def reasons(self) -> str:
        """The part of the message that counts the nodes."""
        return self._filtered.describe_reasons()

    @property
    def rejections(self) -> Iterator[tuple[str, Rejection]]:
        """Every reason against every node."""
        return self._filtered.rejections

    @property
    def first_rejections(self) -> list[tuple[str, Rejection]]:
        """The rejections that the message counts: each node's first, in the plugins' order."""
        return self._filtered.first_rejections

    @property
    def refusal(self) -> tuple[str, Rejection] | None:
        """A rejection of the pod as a whole, such as for a missing claim."""
        return self._filtered.refusal

    def rejected_only_by(self, *plugins: str) -> Mask:
        mask = ~self.feasible
        for plugin, rejection in self.rejections:
            if plugin not in plugins:
                mask &= ~rejection.nodes
        return mask

    def free(self, resource: str) -> Column:
        """What is left on each node for this pod, with the room of nominees taken off."""
        requested = np.max([view.requested(resource) for view in self._filtered.views], axis=0)
        free: Column = self.view.nodes.allocatable(resource) - requested
        return free

    def ranking(self, of: Pod | None = None) -> Ranking:
        """Ranks the nodes that fit, for this pod or for a copy with other preferences."""
        ranking = run_scores(replace(self._filtered, pod=of) if of else self._filtered)
        if ranking.preference is None and not of and self.pod.rules.options.strict_preferences:
            with suppress(ValueError):  # A lone node is taken unscored, even with a malformed term.
                return ranking.with_preference(preference(self.pod, self.view))
        return ranking

    def choose(self, rng: Random) -> tuple[str, Reservations]:
        """One of the best nodes for a pod that fits, and what the pod would reserve there."""
        row = self.ranking().choose(rng)
        reservations = self._scheduler.framework.reservations(self._filtered, row)
        return self.view.nodes.name(row), reservations

    @property
    def nominated_node(self) -> str:
        return self._scheduler.nominations.node_of(self.pod.uid)

    @property
    def rivals(self) -> list[Pod]:
        """The nominees whose room the pod may not take, each as if it were on its node."""
        return self._scheduler.framework.competing_nominees(self.pod)

    def preempt(self) -> PreemptionOutcome | None:
        """What preemption would do for a pod that fits nowhere. None if it would not run."""
        found = self._scheduler.preempt(self._filtered)
        if found is None:
            return None
        if not found.best:
            return PreemptionOutcome(why_not_tried=None if found.searched else found.message)
        chosen = min(found.best, key=lambda candidate: candidate.node)
        others = len(found.best) - 1
        return PreemptionOutcome(
            PlannedEviction(chosen.node, chosen.victims, chosen.budget_violations, others)
        )

    def can_preempt(self) -> bool:
        return bool((preemption := self.preempt()) and preemption.eviction)

    def fits_by_upstream_rules(self) -> bool:
        """Whether an autoscaler, which knows neither annotations nor users' plugins, sees room."""
        rules = self.pod.rules
        uncapped = tuple(replace(term, max_per_domain=1) for term in rules.anti_affinity)
        plain = replace(rules, options=NO_OPTIONS, anti_affinity=uncapped)
        filters = {name: each for name, each in self.profile.filters.items() if name in BUILT_IN}
        built_in = replace(self.profile, filters=filters)
        pod = replace(self.pod, rules=plain)
        return bool(run_filters(pod, built_in, self._filtered.views).feasible.any())
