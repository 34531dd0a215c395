"""Finds running pods whose required rules no longer hold. Kubernetes checks them only once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scheduler.advice.arguments import require_namespace
from scheduler.advice.report import InputNotes, Report, TextLayout, Verdict, grouped
from scheduler.cache.view import View
from scheduler.engine.profile import Profile
from scheduler.inputs.cluster.missing_kinds import require_whole_view
from scheduler.kube.resources import Object
from scheduler.model.pod import Pod
from scheduler.model.wording import counted
from scheduler.plugins.inter_pod_affinity import InterPodAffinity
from scheduler.plugins.interface import Cause, Filter
from scheduler.plugins.node_affinity import NodeAffinity
from scheduler.plugins.pod_topology_spread import PodTopologySpread
from scheduler.simulation.loaded import WhatIfSession

DRIFT_KINDS = ("Namespace", "Node", "Pod")

_DEFAULT_PROFILE = Profile()


class Violation(NamedTuple):
    pod: str
    node: str
    plugin: str
    detail: str


class DriftReport(Report, frozen=True):
    violations: Sequence[Violation]
    checked: int
    yielding: int
    """How many pods' hard spread was skipped, because it is allowed to yield."""

    def _judge(self) -> Verdict:
        running = counted(self.checked, "running pod")
        if drifted := len({each.pod for each in self.violations}):
            verb = "has" if drifted == 1 else "have"
            return Verdict(False, f"{drifted:,} of {running} {verb} a rule that no longer holds.")
        return Verdict(True, f"No drift in {running}.")

    def to_json(self) -> Object:
        return {"violations": [each._asdict() for each in self.violations], "checked": self.checked}

    def write(self, out: TextLayout) -> None:
        out.verdict(self.verdict)
        alike = grouped(self.violations, lambda each: (each.plugin, each.detail))
        for (plugin, detail), violations in alike.items():
            out.gap()
            out.say(", ".join(f"{each.pod} on {each.node}" for each in violations), fg="cyan")
            out.item(f"{plugin} ", detail, dim=True)
        out.gap()
        if self.yielding:
            out.say(f"Skipped the spread of {counted(self.yielding, 'pod')}, as it may yield.")


def find_drift(session: WhatIfSession, namespace: str | None) -> DriftReport:
    objects, configuration = session.objects, session.settings.configuration
    require_whole_view(objects, with_volumes=False)
    require_namespace(objects, namespace)
    cluster, checked, yielding = session.simulate().cluster, 0, 0
    violations: list[Violation] = []
    for pod in sorted(cluster.pods.values(), key=lambda pod: (pod.namespace, pod.name)):
        row = cluster.nodes.rows.get(pod.node_name)
        if row is None or pod.terminating or namespace not in (None, pod.namespace):
            continue
        checked += 1
        yielding += _has_hard_spread(pod) and _may_yield(pod)
        # What our profiles add or disable says nothing of another scheduler's pods.
        is_ours = configuration.serves(pod.scheduler_name)
        profile = configuration.profile(pod.scheduler_name) if is_ours else _DEFAULT_PROFILE
        found = _violations(pod, row, profile, View(cluster).without([pod]))
        violations += dict.fromkeys(found)
    return DriftReport(violations, checked, yielding, input=InputNotes.of(objects))


def _violations(pod: Pod, row: int, profile: Profile, view: View) -> Iterator[Violation]:
    plugins: list[Filter | None] = [profile.filter_of(NodeAffinity)]
    if pod.rules.affinity or pod.rules.anti_affinity:
        plugins.append(profile.filter_of(InterPodAffinity))
    if _has_hard_spread(pod) and not _may_yield(pod):
        plugins.append(profile.filter_of(PodTopologySpread))
    for plugin in filter(None, plugins):
        for rejection in plugin.filter(pod, view):
            # Another pod's broken term is reported on that pod.
            if rejection.nodes[row] and rejection.cause is not Cause.EXISTING_ANTI_AFFINITY:
                detail = (rejection.detail_once_placed or rejection.describe)(row)
                yield Violation(str(pod), pod.node_name, type(plugin).__name__, detail)


def _has_hard_spread(pod: Pod) -> bool:
    return any(constraint.hard for constraint in pod.rules.spread)


def _may_yield(pod: Pod) -> bool:
    return pod.rules.options.relax_spread_after is not None
