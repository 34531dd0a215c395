"""Preemption and the Eviction API read one budget by different rules."""

from collections import Counter

import pytest

from scheduler.model.budgets import EvictionBudgets, parse_disruption_budget, spend_on_preemption
from scheduler.model.pod import parse_pod
from tests import builders as b

WEB = {"matchLabels": {"app": "web"}}
NOT_DB = {"matchExpressions": [b.expression("app", "NotIn", "db")]}


def budget(selector=WEB, policy="IfHealthyBudget", **status):
    spec = {"selector": selector, "unhealthyPodEvictionPolicy": policy}
    return parse_disruption_budget(b.obj("PodDisruptionBudget", "b", spec=spec, status=status))


COVERAGE = {
    "a pod that is selected": (WEB, "web", True, True),
    "an empty selector": ({}, "web", False, True),
    "a pod without labels": (NOT_DB, None, False, True),
}


@pytest.mark.parametrize(
    ("selector", "app", "by_preemption", "by_eviction"), COVERAGE.values(), ids=COVERAGE
)
def test_which_loss_violates_a_spent_budget(selector, app, by_preemption, by_eviction):
    spent, pod = budget(selector), parse_pod(b.pod(on="a", app=app))
    assert spend_on_preemption(pod, [spent], Counter()) == by_preemption
    assert bool(EvictionBudgets([spent]).spend(pod.namespace, pod.labels)) == by_eviction


def test_a_budget_is_violated_once_its_disruptions_are_used_up():
    budgets = EvictionBudgets([two := budget(disruptionsAllowed=2)])
    assert budgets.spend("other", {"app": "web"}) == []
    assert [budgets.spend("default", {"app": "web"}) for _ in range(3)] == [[], [], [two]]


SHORT = {"currentHealthy": 1, "desiredHealthy": 2}
EVICTIONS = {
    "a disruption is allowed": (budget(disruptionsAllowed=1), True, True),
    "the budget is just met": (budget(currentHealthy=2, desiredHealthy=2), False, True),
    "the budget is not met": (budget(**SHORT), False, False),
    "it is not met, with AlwaysAllow": (budget(policy="AlwaysAllow", **SHORT), False, True),
}


@pytest.mark.parametrize(("given", "healthy", "unhealthy"), EVICTIONS.values(), ids=EVICTIONS)
def test_which_pods_the_eviction_api_lets_go(given, healthy, unhealthy):
    assert given.allows_eviction(is_healthy=True) == healthy
    assert given.allows_eviction(is_healthy=False) == unhealthy
