"""The disruption budgets that would block or slow the drain of the nodes that a plan removes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduler.advisor.reading.manifest import Object, dig, is_healthy
from scheduler.advisor.wording import counted, some_of
from scheduler.model.budgets import DisruptionBudget, EvictionBudgets


class DrainObstacle(NamedTuple):
    budget: str
    blocks: bool
    """If False, the budget only makes the drain wait for replacements."""
    pods: Sequence[str]
    why: str

    def __str__(self) -> str:
        effect = "would block the drain" if self.blocks else "would slow the drain"
        return f"PodDisruptionBudget {self.budget} {effect}: {self.why} ({some_of(self.pods)})."


def budgets_against_drain(
    budgets: EvictionBudgets, pods: Iterable[tuple[Object, bool]]
) -> list[DrainObstacle]:
    """Each of the pods to evict comes with whether its replacement would run."""
    covered: dict[DisruptionBudget, list[tuple[Object, bool]]] = defaultdict(list)
    overlapping: set[DisruptionBudget] = set()
    for pod, is_replaced in pods:
        if dig(pod, "status", "phase") != "Pending":
            own = budgets.covering(pod["metadata"]["namespace"], pod["metadata"].get("labels", {}))
            overlapping.update(own if len(own) > 1 else ())
            for budget in own:
                covered[budget].append((pod, is_replaced))
    found = (_obstacle(budget, own, budget in overlapping) for budget, own in covered.items())
    return sorted(filter(None, found), key=lambda each: (not each.blocks, each.budget))


def _obstacle(
    budget: DisruptionBudget, pods: list[tuple[Object, bool]], overlaps: bool
) -> DrainObstacle | None:
    names = [f"{pod['metadata']['namespace']}/{pod['metadata']['name']}" for pod, _ in pods]
    replaced = [is_replaced for pod, is_replaced in pods if is_healthy(pod)]
    allowed = budget.disruptions_allowed
    allows = f"it allows {counted(allowed, 'disruption')}"
    if overlaps:
        why = "a pod that has two budgets cannot be evicted"
    elif not all(budget.allows_eviction(is_healthy(pod)) for pod, _ in pods):
        why = f"it allows no disruption, and {counted(len(pods), 'pod')} must go"
    elif (lost := replaced.count(False)) > allowed:
        why = f"{allows}, and {counted(lost, 'pod')} would get no replacement"
    elif len(replaced) > allowed:
        return DrainObstacle(str(budget), False, names, f"{allows} at a time")
    else:
        return None
    return DrainObstacle(str(budget), True, names, why)
