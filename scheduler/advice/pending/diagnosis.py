"""Finds the cause that keeps one pod Pending."""

from collections.abc import Hashable

from msgspec import Struct

from scheduler.advice.rejections import describe, telling_rejections
from scheduler.model.pod import Pod
from scheduler.model.wording import quoted, some_of
from scheduler.plugins.interface import Cause
from scheduler.simulation.assessment import Assessment, PluginFailedError
from scheduler.simulation.gangs import GangPlan, Shortfall
from scheduler.simulation.simulation import Simulation

# These causes are not a plugin's rejection, so `Cause` has no member for them.
GATED, ERROR, NO_NODES = "gated", "error", "no-nodes"
UNANSWERED, FITS_NOW, PREEMPTING = "unanswered", "fits-now", "preempting"

_ABOUT_A_CLAIM = (Cause.MISSING_CLAIM, Cause.UNUSABLE_CLAIM, Cause.UNBOUND_CLAIM)


class Diagnosis(Struct, frozen=True):
    kind: str
    subject: Hashable
    summary: str
    shortfall: Shortfall | None = None

    @property
    def key(self) -> Hashable:
        """All the pods with this cause have the same key."""
        return self.kind, self.subject


class Diagnoses:
    """Diagnoses each pod by itself, against the cluster as it is. Equal pods share a result."""

    def __init__(self, simulation: Simulation) -> None:
        self._engine = simulation.engine
        self._judged: dict[Hashable, Diagnosis | None] = {}
        self._gangs: dict[Hashable, GangPlan | None] = {}

    def of(self, pod: Pod) -> Diagnosis:
        if pod.gates:
            gates = sorted(pod.gates)
            return Diagnosis(GATED, tuple(gates), f"held by the scheduling gates {some_of(gates)}")
        if plan := self._gang_plan(pod):
            if plan.why and pod.gang and not plan.eviction:
                return Diagnosis(Cause.GANG, pod.gang.key, plan.why, plan.shortfall)
            if pod.uid in plan.members or plan.eviction:
                return _would_be_placed(pod)
        signature = self._engine.signature(pod)
        if signature not in self._judged:
            self._judged[signature] = self._judge(pod)
        return self._judged[signature] or _would_be_placed(pod)

    def _gang_plan(self, pod: Pod) -> GangPlan | None:
        if pod.gang is None or not self._engine.can_evaluate(pod):
            return None
        key = pod.gang.key
        if key not in self._gangs:
            self._gangs[key] = self._engine.plan_gang(pod)
        return self._gangs[key]

    def _judge(self, pod: Pod) -> Diagnosis | None:
        """Returns None if a scheduler would place the pod, by preemption if need be."""
        if not len(self._engine.cluster.nodes):
            return Diagnosis(NO_NODES, None, "the cluster has no nodes")
        try:
            assessment = self._engine.assess(pod)
            if assessment.feasible.any():
                return None
            preemption = assessment.preempt()
        except PluginFailedError as error:
            return Diagnosis(ERROR, error.plugin, str(error))
        if preemption and preemption.eviction:
            return None
        if preemption and preemption.why_not_tried and assessment.nominated_node:
            return Diagnosis(PREEMPTING, None, "waiting for the victims of preemption to leave")
        return _rejected(assessment)


def _would_be_placed(pod: Pod) -> Diagnosis:
    """Returns the diagnosis of a pod that fits. Without a condition, no scheduler has seen it."""
    name = pod.scheduler_name
    if pod.condition and pod.condition.reason != "SchedulingGated":
        summary = f"would be placed now, though schedulerName {quoted(name)} found no room before"
        return Diagnosis(FITS_NOW, name, summary)
    summary = f"would be placed, but nothing has answered to schedulerName {quoted(name)}"
    return Diagnosis(UNANSWERED, name, summary)


def _rejected(assessment: Assessment) -> Diagnosis:
    pod = assessment.pod
    if assessment.refusal:
        _, refusal = assessment.refusal
        subject: Hashable = refusal.reason
        if refusal.cause in _ABOUT_A_CLAIM:
            subject = pod.namespace, tuple(use.role(pod.name) for use in pod.volumes.claims)
        return Diagnosis(refusal.cause, subject, describe(refusal, 0))
    telling = telling_rejections(assessment)[::-1]
    reasons = dict.fromkeys(each.reason for each in telling)
    selects = any(each.cause is Cause.NODE_AFFINITY for each in telling)
    subject = frozenset(reasons), selects and pod.rules.nodes
    return Diagnosis(telling[0].cause, subject, "; ".join(reasons))
