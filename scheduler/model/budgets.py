"""PodDisruptionBudgets, and the two rules by which Kubernetes reads them.

|                          | Preemption               | The Eviction API               |
|--------------------------|--------------------------|--------------------------------|
| A spent budget           | makes a victim cost more | refuses the eviction           |
| An empty selector covers | no pod                   | every pod of its namespace     |
| A pod without labels     | is never covered         | is covered like any other      |
| An unhealthy pod         | counts like any other    | may go, if the policy lets it  |
"""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

from scheduler.model.pod import Pod
from scheduler.model.wire import Json, Labels, Wire, read
from scheduler.model.workloads import PodSelection, in_pods, parse_selection


class DisruptionBudget(PodSelection, frozen=True):
    disruptions_allowed: int
    disrupted_pods: frozenset[str]
    """The names of the pods whose eviction `disruptions_allowed` already counts."""
    lets_unhealthy_pods_go: bool

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def allows_eviction(self, is_healthy: bool) -> bool:
        """Whether the Eviction API would now let a running pod go that has only this budget."""
        return self.disruptions_allowed > 0 or (self.lets_unhealthy_pods_go and not is_healthy)


def spend_on_preemption(
    victim: Pod, selecting: Iterable[DisruptionBudget], spent: Counter[str]
) -> bool:
    """Counts a victim in `spent`, by the budgets' UIDs. Returns whether that violates one."""
    violates = False
    for budget in selecting if victim.labels else ():
        is_covered = budget.selector and budget.selector.requirements
        if is_covered and victim.name not in budget.disrupted_pods:
            spent[budget.uid] += 1
            violates |= spent[budget.uid] > budget.disruptions_allowed
    return violates


class EvictionBudgets:
    """Some budgets as the Eviction API reads them, and the disruptions counted against them."""

    def __init__(self, budgets: Iterable[DisruptionBudget]) -> None:
        self._in_namespace: dict[str, list[DisruptionBudget]] = {}
        for budget in budgets:
            self._in_namespace.setdefault(budget.namespace, []).append(budget)
        self._spent: Counter[str] = Counter()

    def copy(self) -> Self:
        other = copy(self)
        other._spent = self._spent.copy()
        return other

    def covering(self, namespace: str, labels: Labels) -> list[DisruptionBudget]:
        """The budgets of a pod. The API refuses to evict a running pod that has more than one."""
        budgets = self._in_namespace.get(namespace, ())
        return [each for each in budgets if each.selector and each.selector.matches(labels)]

    def spend(self, namespace: str, labels: Labels) -> list[DisruptionBudget]:
        """Counts the loss of a healthy pod. Returns the budgets that it violates."""
        budgets = self.covering(namespace, labels)
        self._spent.update(each.uid for each in budgets)
        return [each for each in budgets if self._spent[each.uid] > each.disruptions_allowed]


def desired_healthy(spec: Json, expected: int) -> int | None:
    """How many of `expected` pods a budget keeps healthy. None if it sets no bound."""
    if "minAvailable" in spec:
        return in_pods(spec["minAvailable"], expected, round_up=True)
    if "maxUnavailable" in spec:
        return max(expected - in_pods(spec["maxUnavailable"], expected, round_up=True), 0)
    return None


def needs_scale(spec: Json) -> bool:
    """Says whether a budget is worked out from the replicas that its pods' controllers ask for."""
    return "maxUnavailable" in spec or isinstance(spec.get("minAvailable"), str)


def spares_unready_pods(always_allows: bool, healthy: int, desired: int) -> bool:
    """Says whether a running pod that is not ready may be evicted without spending the budget."""
    return always_allows or healthy >= desired > 0


class _BudgetSpec(Wire, frozen=True):
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Wire, frozen=True):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, Any] = {}
    current_healthy: int = 0
    desired_healthy: int = 0


def parse_disruption_budget(obj: Json) -> DisruptionBudget:
    selection, status = parse_selection(obj), read(obj.get("status", {}), _BudgetStatus)
    policy = read(obj.get("spec", {}), _BudgetSpec).unhealthy_pod_eviction_policy
    return DisruptionBudget(
        selection.uid,
        selection.namespace,
        selection.name,
        selection.selector,
        status.disruptions_allowed,
        frozenset(status.disrupted_pods),
        spares_unready_pods(
            policy == "AlwaysAllow", status.current_healthy, status.desired_healthy
        ),
    )
