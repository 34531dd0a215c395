"""Finds pods that can land on the wrong OS, since no scheduler reads `spec.os` or an image."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduler.inputs.manifest import dig
from scheduler.kube.resources import Object
from scheduler.model.node import Node
from scheduler.model.rules import Rules
from scheduler.model.wording import some_of

OS = "kubernetes.io/os"
LINUX, WINDOWS = "linux", "windows"

_NAMING_A_SYSTEM = {OS, "beta.kubernetes.io/os", "node.kubernetes.io/windows-build"}


class WrongSystem(NamedTuple):
    wanted: str
    found: str
    nodes: Sequence[str]
    is_declared: bool

    def __str__(self) -> str:
        fate = "it with PodOSNotSupported" if self.is_declared else "a Linux image"
        return (
            f"can land on a {self.found.title()} node ({some_of(self.nodes)}), where the kubelet "
            f"fails {fate}"
        )

    @property
    def fix(self) -> str:
        return f"Add the nodeSelector `{OS}: {self.wanted}`."


class OperatingSystems:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.windows: list[Node] = []
        self._nodes: dict[str | None, list[Node]] = defaultdict(list, {WINDOWS: self.windows})
        for node in nodes:
            self._nodes[node.labels.get(OS)].append(node)

    def wrong_for(self, spec: Object, rules: Rules) -> WrongSystem | None:
        """Finds the nodes of the wrong OS that are open to a pod. By default it needs Linux."""
        declared = dig(spec, "os", "name")
        wanted, found = (WINDOWS, LINUX) if declared == WINDOWS else (LINUX, WINDOWS)
        if spec.get("nodeName") or (not declared and _names_a_system(rules)):
            return None
        selected = (n for n in self._nodes[found] if rules.nodes.matches(n.name, n.labels))
        names = [node.name for node in selected if not node.blocking_taints(rules.tolerations)]
        return WrongSystem(wanted, found, names, bool(declared)) if names else None


def _names_a_system(rules: Rules) -> bool:
    terms = [term.match_expressions for term in rules.nodes.terms or ()] or [()]
    return all(
        any(each.key in _NAMING_A_SYSTEM for each in (*rules.nodes.selector.requirements, *term))
        for term in terms
    )
