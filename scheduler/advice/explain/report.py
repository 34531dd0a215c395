"""The report of `explain`."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, field

from scheduler.advice.lint.findings import Finding
from scheduler.advice.rejections import NodeRejection
from scheduler.advice.report import Report, Verdict, grouped
from scheduler.inputs.errors import AdmissionRefusal
from scheduler.kube.resources import Object
from scheduler.model.pod import Condition
from scheduler.model.wording import counted
from scheduler.simulation.assessment import PlannedEviction


class NodeReport(Struct, frozen=True):
    name: str
    rejections: Sequence[NodeRejection]
    scores: Mapping[str, int] = field(default_factory=dict)
    preference: int | None = None
    """With strict preferences this ranks the nodes that fit, and the total only breaks ties."""

    @property
    def feasible(self) -> bool:
        return not self.rejections

    @property
    def total(self) -> int:
        return sum(self.scores.values())

    @property
    def rank(self) -> tuple[int, int]:
        return self.preference or 0, self.total

    def to_json(self) -> Object:
        result = {
            "name": self.name,
            "feasible": self.feasible,
            "rejections": [each.to_json() for each in self.rejections],
            "scores": self.scores,
            "total": self.total if self.feasible else None,
        }
        return result if self.preference is None else result | {"preference": self.preference}


class Suggestion(NamedTuple):
    """A change, and the nodes that the engine found for the pod with the change made."""

    change: str
    nodes: Sequence[str]


class HintTopic(StrEnum):
    SOURCE = "source"
    """A rule that the pod's author never wrote."""
    NEAR_MISS = "near-miss"
    UNADVERTISED = "unadvertised"
    CANNOT_START = "cannot-start"


class ExplainHint(NamedTuple):
    topic: HintTopic
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"


class Event(NamedTuple):
    time: str
    reason: str
    message: str


class ExplainReport(Report, frozen=True):
    pod: str
    node: str | None = None
    """The node that the pod is on."""
    decision: str | None = None
    """What our scheduler recorded on the pod when it placed it."""
    asked_nodes: Sequence[str] = ()
    """The nodes that the user wants to know all about."""
    is_planned: bool = False
    """The pod is a replica that does not exist yet, judged at the end of a plan."""
    is_ours: bool = False
    """The pod names one of our profiles."""
    causes: Sequence[str] = ()
    """What keeps the pod Pending, whatever the nodes are like."""
    refusal: AdmissionRefusal | None = None
    """Why the pod would not be created. Its nodes are judged all the same."""
    is_stalled: bool = False
    """The pod stands for a workload whose update cannot create its new pods."""
    own_node: str | None = None
    """The only node that a DaemonSet's pod may have."""
    nodes: Sequence[NodeReport] = ()
    best: Sequence[str] = ()
    message: str | None = None
    changes: Sequence[Suggestion] | None = None
    """The single changes to the pod that help. None if we did not look, or no change could."""
    priority: Suggestion | None = None
    """The least priority with which the pod could preempt."""
    annotations: Sequence[Suggestion] = ()
    hints: Sequence[ExplainHint] = ()
    """What lies behind the rejections."""
    warnings: Sequence[ExplainHint] = ()
    """What would keep the pod from starting on a node that fits."""
    eviction: PlannedEviction | None = None
    evicts_for_gang: bool = False
    condition: Condition | None = None
    disagreement: str | None = None
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    missing_permissions: Sequence[str] = ()
    """The kinds that the user may not list. If there are any, no node was judged."""
    events: Sequence[Event] = ()

    @property
    def helpful(self) -> list[Suggestion]:
        """The single changes that help. A higher priority harms other pods, so it comes last."""
        return [*(self.changes or ()), *filter(None, [self.priority])]

    def ranked_nodes(self) -> list[NodeReport]:
        """The nodes that fit, the best first."""
        fitting = (each for each in self.nodes if each.feasible)
        return sorted(fitting, key=lambda each: each.rank, reverse=True)

    def score_groups(self) -> list[list[NodeReport]]:
        """The ranked nodes, grouped by equal scores. The pod's own node is first in its group."""
        alike = grouped(self.ranked_nodes(), lambda each: (each.preference, *each.scores.values()))
        return [sorted(nodes, key=lambda each: each.name != self.node) for nodes in alike.values()]

    def _judge(self) -> Verdict:
        if self.missing_permissions:
            state = f"is on {self.node}" if self.node else "has no node"
            text = f"{state}. Its nodes cannot be judged from a partial view"
        elif self.node:
            where = "would be placed on" if self.is_planned else "is on"
            text = f"{where} {self.node}. Placed anew, it {self._fits()}"
        else:
            text = self._fits()
        ok = bool(self.best) and not (self.refusal or self.is_stalled)
        return Verdict(ok, f"Pod {self.pod} {text}.")

    def _fits(self) -> str:
        if self.own_node:
            return f"{'fits' if self.best else 'does not fit'} on its own node, {self.own_node}"
        if not self.best:
            return "fits on no node"
        fitting = sum(each.feasible for each in self.nodes)
        fits = f"fits on {fitting:,} of {counted(len(self.nodes), 'node')}"
        if len(self.best) > 1:
            return f"{fits}; {len(self.best):,} tie for the best"
        return f"{fits}; the best is {self.best[0]}" if fitting > 1 else f"{fits}: {self.best[0]}"

    def to_json(self) -> Object:
        condition, eviction = self.condition, self.eviction
        return {
            "pod": self.pod,
            "best": self.best,
            "message": self.message,
            "node": self.node,
            "causes": self.causes,
            "refusal": self.refusal and self.refusal.to_json(),
            "hints": [each._asdict() for each in self.hints],
            "warnings": [each._asdict() for each in self.warnings],
            "changes": [each._asdict() for each in self.changes or ()],
            "priority": self.priority and self.priority._asdict(),
            "annotations": [each._asdict() for each in self.annotations],
            "preemption": eviction
            and {"node": eviction.node, "victims": [*map(str, eviction.victims)]},
            "condition": condition
            and {
                "status": condition.status,
                "reason": condition.reason,
                "message": condition.message,
            },
            "disagreement": self.disagreement,
            "notes": self.notes,
            "findings": [each.to_json() for each in self.findings],
            "missingPermissions": self.missing_permissions,
            "events": [each._asdict() for each in self.events],
            "nodes": [each.to_json() for each in self.nodes],
        }
