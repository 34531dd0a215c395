"""Writes what is stuck, by cause."""

from scheduler.advice.layout import TextLayout
from scheduler.advice.pending.report import PendingReport, StuckPods
from scheduler.model.wording import counted, duration

_MOST_CAUSES = 10
_MOST_WORKLOADS = 4


def write_pending(out: TextLayout, report: PendingReport) -> None:
    out.verdict(report.verdict, "yellow" if report.refused and not report.causes else None)
    shown = out.first(report.causes, _MOST_CAUSES)
    for cause in shown:
        _write_cause(out, cause)
    refused = out.first(report.refused, _MOST_CAUSES)
    for each in refused:
        out.heading(f"{each.workload} lacks {counted(each.missing, 'pod')} that cannot be created")
        out.item("-", f"{each.refusal}.")
        out.item("Fix:    ", each.refusal.fix, fg="green")
    out.gap()
    if hidden := len(report.causes) - len(shown) + len(report.refused) - len(refused):
        out.say(f"and {counted(hidden, 'more reason')} (--all shows them)", dim=True)
    for note in report.notes:
        out.say(note)


def _write_cause(out: TextLayout, cause: StuckPods) -> None:
    out.heading(f"{counted(len(cause.pods), 'pod')}: {cause.summary}")
    workloads = [
        f"{workload} ({count:,})"
        if len(cause.workloads) > 1 and workload.kind != "Pod"
        else str(workload)
        for workload, count in cause.workloads.most_common()
    ]
    out.item("Of:     ", out.names(workloads, _MOST_WORKLOADS), dim=True)
    if out.in_full:
        out.item("Pods:   ", ", ".join(cause.pods), dim=True)
    if cause.oldest_age is not None:
        out.item("Oldest: ", duration(cause.oldest_age), dim=True)
    if cause.details:
        out.item("Example:", cause.example, dim=True)
    for detail in cause.details:
        out.item("-", detail, indent=11)
    out.item("Fix:    ", cause.fix, fg="green")
