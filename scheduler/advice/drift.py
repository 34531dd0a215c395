"""Finds running pods whose required rules no longer hold. Kubernetes checks them only once."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler.advice.arguments import require_namespace
from scheduler.advice.report import InputNotes, Report, TextLayout, Verdict, grouped
from scheduler.inputs.cluster.missing_kinds import require_whole_view
from scheduler.kube.resources import Object
from scheduler.model.wording import counted
from scheduler.simulation.broken_rules import broken_rules
from scheduler.simulation.loaded import WhatIfSession

DRIFT_KINDS = ("Namespace", "Node", "Pod")


class Violation(NamedTuple):
    pod: str
    node: str
    plugin: str
    detail: str


class DriftReport(Report, frozen=True):
    violations: Sequence[Violation]
    checked: int
    yielding: int
    """This says how many pods' hard spread was skipped, because it is allowed to yield."""

    def _judge(self) -> Verdict:
        running = counted(self.checked, "running pod")
        if drifted := len({each.pod for each in self.violations}):
            verb = "has" if drifted == 1 else "have"
            return Verdict([f"{drifted:,} of {running} {verb} a rule that no longer holds."])
        return Verdict(summary=f"No drift in {running}.")

    def to_json(self) -> Object:
        return {"violations": [each._asdict() for each in self.violations], "checked": self.checked}

    def write(self, out: TextLayout) -> None:
        alike = grouped(self.violations, lambda each: (each.plugin, each.detail))
        for (plugin, detail), violations in alike.items():
            out.gap()
            out.say(", ".join(f"{each.pod} on {each.node}" for each in violations), fg="cyan")
            out.item(f"{plugin} ", detail, dim=True)
        out.gap()
        if self.yielding:
            out.say(f"Skipped the spread of {counted(self.yielding, 'pod')}, as it may yield.")


def find_drift(session: WhatIfSession, namespace: str | None) -> DriftReport:
    objects = session.objects
    require_whole_view(objects, with_volumes=False)
    require_namespace(objects, namespace)
    simulation = session.simulate()
    engine, checked, yielding = simulation.engine, 0, 0
    violations: list[Violation] = []
    for pod in sorted(engine.cluster.pods.values(), key=lambda pod: (pod.namespace, pod.name)):
        has_node = pod.node_name in engine.cluster.nodes
        if not has_node or pod.terminating or namespace not in (None, pod.namespace):
            continue
        checked += 1
        has_hard_spread = any(constraint.hard for constraint in pod.rules.spread)
        may_yield = pod.rules.options.relax_spread_after is not None
        yielding += has_hard_spread and may_yield
        body = simulation.existing.by_uid[pod.uid].body
        broken = broken_rules(engine.framework, pod, body, has_hard_spread and not may_yield)
        violations += (Violation(str(pod), pod.node_name, e.plugin, e.detail) for e in broken)
    return DriftReport(violations, checked, yielding, input=InputNotes.of(objects))
