"""Which new pods are likely to waste their attempt, judging by the like of them.

A flood of pods that are slow, or fit nowhere, or must preempt, looks ordinary until each has been
tried. So the first few speak for the rest.
"""

from collections import Counter
from collections.abc import Hashable

from scheduler.model.pod import Pod
from scheduler.model.quantity import CPU, MEMORY

# One attempt can be slow by chance.
STREAK = 3


class Doubts:
    """Counts the failed or slow attempts in a row of similar pods, until a flood is over."""

    def __init__(self) -> None:
        self._streaks: Counter[Hashable] = Counter()

    def __bool__(self) -> bool:
        return bool(self._streaks)

    def __contains__(self, pod: Pod) -> bool:
        return max(self._streaks[_outline(pod)], self._streaks[_workload(pod)]) >= STREAK

    def count(self, pod: Pod, was_only_slow: bool) -> None:
        """Counts an attempt. One that was only slow counts against its own workload alone."""
        self._streaks[_workload(pod) if was_only_slow else _outline(pod)] += 1

    def lift(self, pod: Pod) -> None:
        """Ends the doubt about pods like this one, which was placed quickly."""
        if self._streaks:
            del self._streaks[_outline(pod)], self._streaks[_workload(pod)]

    def clear(self) -> None:
        self._streaks.clear()


def _workload(pod: Pod) -> Hashable:
    return pod.namespace, pod.owner.uid if pod.owner else frozenset(pod.labels.items())


def _outline(pod: Pod) -> Hashable:
    """What a tenant's pods are likely to share, even if no two are the same."""
    rules, amounts = pod.rules, pod.request.amounts
    sizes = (amounts.get(resource, 0).bit_length() for resource in (CPU, MEMORY))
    lists = (rules.pod_terms, rules.spread, rules.nodes.terms, pod.volumes.claims)
    return pod.namespace, pod.priority, len(amounts), *sizes, bool(pod.group), *map(bool, lists)
