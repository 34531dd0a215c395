"""The report of `pending`."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from scheduler.advice.report import Report, Verdict
from scheduler.inputs.owners import Workload
from scheduler.inputs.policies.refusal import AdmissionRefusal
from scheduler.kube.resources import Object
from scheduler.model.wording import counted
from scheduler.simulation.simulator import Shortfall


class StuckPods(Struct, frozen=True):
    """The pods that have one cause."""

    kind: str
    summary: str
    pods: list[str]
    """The oldest pod comes first."""
    workloads: Counter[Workload]
    oldest_age: float | None
    """The age in seconds, or None if no pod says when it was created."""
    example: str
    """The pod that the details and the fix are worked out for: the largest workload's oldest."""
    scheduler_name: str
    details: list[str]
    fix: str
    group: Shortfall | None = None

    def to_json(self) -> Object:
        return {
            "kind": self.kind,
            "summary": self.summary,
            "pods": self.pods,
            "workloads": [str(each) for each, _ in self.workloads.most_common()],
            "oldestAgeSeconds": None if self.oldest_age is None else int(self.oldest_age),
            "example": self.example,
            "schedulerName": self.scheduler_name,
            "details": self.details,
            "fix": self.fix,
            "group": self.group and _group_json(self.group),
        }


def _group_json(group: Shortfall) -> Object:
    return {
        "name": group.name,
        "awaits": str(group.awaits),
        "minimum": group.minimum,
        "placed": group.placed,
        "succeeded": group.succeeded,
        "waiting": group.waiting,
        "roomFor": group.room_for,
    }


class RefusedWorkload(Struct, frozen=True):
    """A workload whose controller cannot create the replicas that it lacks."""

    workload: Workload
    missing: int
    refusal: AdmissionRefusal

    def to_json(self) -> Object:
        return {"workload": str(self.workload), "missing": self.missing} | self.refusal.to_json()


class PendingReport(Report, frozen=True):
    namespace: str | None
    causes: Sequence[StuckPods]
    """The cause with the most pods comes first."""
    refused: Sequence[RefusedWorkload]
    notes: Sequence[str]

    def _judge(self) -> Verdict:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        if not self.causes:
            return Verdict(not self.refused, f"No pod is waiting for a node{where}.")
        stuck = f"{counted(self.count, 'pod')} {'is' if self.count == 1 else 'are'} stuck"
        return Verdict(False, f"{stuck}{where}, for {counted(len(self.causes), 'reason')}.")

    @property
    def count(self) -> int:
        return sum(len(each.pods) for each in self.causes)

    def to_json(self) -> Object:
        return {
            "causes": [each.to_json() for each in self.causes],
            "pending": self.count,
            "refused": [each.to_json() for each in self.refused],
            "notes": self.notes,
        }
