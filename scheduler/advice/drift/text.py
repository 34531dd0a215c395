"""Writes the rules that no longer hold."""

from scheduler.advice.drift.finder import DriftReport
from scheduler.advice.layout import TextLayout
from scheduler.advice.report import grouped
from scheduler.model.wording import counted


def write_drift(out: TextLayout, report: DriftReport) -> None:
    out.verdict(report.verdict)
    alike = grouped(report.violations, lambda each: (each.plugin, each.detail))
    for (plugin, detail), violations in alike.items():
        out.gap()
        out.say(", ".join(f"{each.pod} on {each.node}" for each in violations), fg="cyan")
        out.item(f"{plugin} ", detail, dim=True)
    out.gap()
    if report.yielding:
        out.say(f"Skipped the spread of {counted(report.yielding, 'pod')}, as it may yield.")
