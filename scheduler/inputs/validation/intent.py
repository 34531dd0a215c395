"""Guesses what was meant by a key that does not belong where it stands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.inputs.validation.problem import UNKNOWN_FIELD, Problem
from scheduler.model.wording import cached_closest

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_HOMES = {
    key: home
    for home, keys in {
        "in the pod's spec, beside `containers` (in a workload, under template.spec)": (
            "affinity nodeSelector nodeName tolerations topologySpreadConstraints schedulerName "
            "schedulingGates priorityClassName preemptionPolicy runtimeClassName hostNetwork"
        ),
        "directly under `affinity`": "nodeAffinity podAffinity podAntiAffinity",
        "directly under nodeAffinity, podAffinity or podAntiAffinity": f"{REQUIRED} {PREFERRED}",
        f"under nodeAffinity.{REQUIRED}": "nodeSelectorTerms",
        "in a node selector term or under a labelSelector": "matchExpressions",
        "in a node selector term": "matchFields",
        "under a labelSelector or selector": "matchLabels",
        "in a pod affinity term or a spread constraint": "labelSelector topologyKey matchLabelKeys",
        "in a pod affinity term": "namespaceSelector mismatchLabelKeys",
        f"in an item of podAffinity's or podAntiAffinity's {PREFERRED}": "podAffinityTerm",
        f"in an item of nodeAffinity.{PREFERRED}": "preference",
        "in an item of topologySpreadConstraints": "maxSkew whenUnsatisfiable minDomains",
        "under a container's `resources`": "requests limits",
        "in an item of a container's `ports`": "hostPort",
        "in a Node's spec (a pod has `tolerations`)": "taints",
    }.items()
    for key in keys.split()
}
SCHEDULING_FIELDS = frozenset(_HOMES)

# Where any key is wrong a loose likeness helps. Where it may be a newer field, it must be close.
_LOOSE, _CLOSE = 0.6, 0.8


class Place(NamedTuple):
    """A mapping in the API, as far as stray keys are concerned."""

    fields: tuple[str, ...]
    unread: Sequence[str] | None
    hints: Mapping[str, str]
    otherwise: str | None

    def stray(self, key: str) -> Problem | None:
        fix = self.hints.get(key) or self._guess(key) or self.otherwise
        if fix is None and self.unread is None:
            fix = f"Remove it, or use one of {', '.join(self.fields)}."
        if fix is None:
            return None
        message = "is not a field here, so it is refused or has no effect"
        return Problem((key,), message, fix, UNKNOWN_FIELD)

    def _guess(self, key: str) -> str | None:
        if key in _HOMES:
            return f"Move it: `{key}` belongs {_HOMES[key]}."
        siblings = (*self.fields, *(self.unread or ()))
        if meant := cached_closest(key, siblings, _LOOSE if self.unread is None else _CLOSE):
            return f"Did you mean `{meant}`?" if meant in self.fields else None
        if meant := cached_closest(key, SCHEDULING_FIELDS, _CLOSE):
            return f"Did you mean `{meant}`? It belongs {_HOMES[meant]}."
        return None
