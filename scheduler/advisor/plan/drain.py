"""PodDisruptionBudgets, as the eviction API reads them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduler.advisor.reading.manifest import Object, dig, is_active
from scheduler.advisor.wording import counted, some_of
from scheduler.advisor.workloads.updates import in_pods
from scheduler.model.selectors import LabelSelector, Selector, to_selector
from scheduler.model.wire import read


class Budget(NamedTuple):
    name: str
    selector: Selector | None
    allowed: int
    lets_unready_go: bool

    @classmethod
    def of(cls, body: Object) -> "Budget":
        metadata, status = body["metadata"], body.get("status", {})
        return cls(
            f"{metadata['namespace']}/{metadata['name']}",
            _selector(body),
            status.get("disruptionsAllowed", 0),
            dig(body, "spec", "unhealthyPodEvictionPolicy") == "AlwaysAllow"
            or status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0),
        )


class DrainObstacle(NamedTuple):
    budget: str
    blocks: bool
    """If not, it only makes the drain wait for replacements."""
    pods: Sequence[str]
    why: str

    def __str__(self) -> str:
        effect = "would block the drain" if self.blocks else "would slow the drain"
        return f"PodDisruptionBudget {self.budget} {effect}: {self.why} ({some_of(self.pods)})."


class Budgets:
    def __init__(self, bodies: Iterable[Object]) -> None:
        self._in: dict[str, list[Budget]] = defaultdict(list)
        for body in bodies:
            self._in[body["metadata"]["namespace"]].append(Budget.of(body))
        self._spent: Counter[str] = Counter()

    def covering(self, pod: Object) -> list[Budget]:
        budgets = self._in.get(pod["metadata"]["namespace"], ())
        return [each for each in budgets if _selects(each.selector, pod)]

    def evict(self, pod: Object) -> list[str]:
        """Returns the budgets that this pod's loss violates, after those evicted before it."""
        budgets = self.covering(pod) if is_healthy(pod) else []
        self._spent.update(each.name for each in budgets)
        return [each.name for each in budgets if self._spent[each.name] > each.allowed]

    def against_drain(self, pods: Iterable[tuple[Object, bool]]) -> list[DrainObstacle]:
        """The budgets that hinder a drain. Each pod comes with whether a replacement would run."""
        covered: dict[Budget, list[tuple[Object, bool]]] = defaultdict(list)
        shared: set[Budget] = set()
        for pod, is_replaced in pods:
            if dig(pod, "status", "phase") != "Pending":
                for budget in (budgets := self.covering(pod)):
                    covered[budget].append((pod, is_replaced))
                    shared.update(budgets if budgets[1:] else ())
        found = (_obstacle(budget, own, budget in shared) for budget, own in covered.items())
        return sorted(filter(None, found), key=lambda each: (not each.blocks, each.budget))


def _obstacle(
    budget: Budget, pods: list[tuple[Object, bool]], overlaps: bool
) -> DrainObstacle | None:
    names = [f"{pod['metadata']['namespace']}/{pod['metadata']['name']}" for pod, _ in pods]
    replaced = [is_replaced for pod, is_replaced in pods if is_healthy(pod)]
    allows = f"it allows {counted(budget.allowed, 'disruption')}"
    if overlaps:
        why = "a pod that has two budgets cannot be evicted"
    elif not budget.allowed and (replaced or not budget.lets_unready_go):
        why = f"it allows no disruption, and {counted(len(pods), 'pod')} must go"
    elif (lost := replaced.count(False)) > budget.allowed:
        why = f"{allows}, and {counted(lost, 'pod')} would get no replacement"
    elif len(replaced) > budget.allowed:
        return DrainObstacle(budget.name, False, names, f"{allows} at a time")
    else:
        return None
    return DrainObstacle(budget.name, True, names, why)


def with_status(budget: Object, pods: Iterable[Object]) -> Object:
    """A budget with the status that its controller would give it, from its namespace's pods."""
    spec, selector = budget.get("spec", {}), _selector(budget)
    if not spec.keys() & {"minAvailable", "maxUnavailable"}:
        return budget
    own = [pod for pod in pods if _selects(selector, pod) and is_active(pod)]
    if "minAvailable" in spec:
        desired = in_pods(spec["minAvailable"], len(own), round_up=True)
    else:
        desired = max(len(own) - in_pods(spec["maxUnavailable"], len(own), round_up=True), 0)
    healthy = sum(map(is_healthy, own))
    status = {
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": max(healthy - desired, 0),
    }
    return budget | {"status": status}


def _selector(budget: Object) -> Selector | None:
    written = dig(budget, "spec", "selector")
    return None if written is None else to_selector(read(written, LabelSelector))


def _selects(selector: Selector | None, pod: Object) -> bool:
    return selector is not None and selector.matches(pod["metadata"].get("labels", {}))


def is_healthy(pod: Object) -> bool:
    """Whether a budget counts the pod as healthy. A placed pod without a status is ready."""
    conditions = dig(pod, "status", "conditions") or ()
    is_unready = any(dig(c, "type") == "Ready" and dig(c, "status") != "True" for c in conditions)
    has_started = bool(pod["spec"].get("nodeName")) and dig(pod, "status", "phase") != "Pending"
    return is_active(pod) and has_started and not is_unready
