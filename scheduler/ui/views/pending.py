"""The causes of `pending`."""

from scheduler.advice.pending.report import PendingReport, StuckPods
from scheduler.kube.resources import Object
from scheduler.model.wording import duration
from scheduler.ui.pods_by_node import PodsByNode
from scheduler.ui.views import clipped, some_lines
from scheduler.ui.views.node_map import badge

_MOST_CAUSES = 30
_MOST_WORKLOADS = 5
_MOST_PODS = 20


def pending_view(report: PendingReport, pods_by_node: PodsByNode) -> Object:
    return {
        "verdict": clipped(report.verdict.headline),
        "succeeds": report.verdict.ok,
        "count": report.count,
        "causeCount": len(report.causes),
        "causes": [_cause(each, pods_by_node) for each in report.causes[:_MOST_CAUSES]],
        "refusedCount": len(report.refused),
        "refused": [
            {
                "workload": badge(each.workload, pods_by_node),
                "missing": each.missing,
                "why": clipped(str(each.refusal)),
                "fix": clipped(each.refusal.fix),
            }
            for each in report.refused[:_MOST_CAUSES]
        ],
        "notes": some_lines(report.notes),
    }


def _cause(stuck: StuckPods, pods_by_node: PodsByNode) -> Object:
    largest = stuck.workloads.most_common(_MOST_WORKLOADS)
    return {
        "id": f"{stuck.kind} {largest[0][0]}",
        "summary": clipped(stuck.summary),
        "count": len(stuck.pods),
        "pods": stuck.pods[:_MOST_PODS],
        "workloadCount": len(stuck.workloads),
        "workloads": [badge(workload, pods_by_node) | {"pods": pods} for workload, pods in largest],
        "oldest": None if stuck.oldest_age is None else duration(stuck.oldest_age),
        "example": stuck.example,
        "details": some_lines(stuck.details, 8),
        "group": stuck.gang and stuck.gang._asdict(),
        "fix": clipped(stuck.fix),
    }
