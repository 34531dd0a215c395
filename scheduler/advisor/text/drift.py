"""Writes the rules that no longer hold."""

from scheduler.advisor.drift import DriftReport
from scheduler.advisor.report import grouped
from scheduler.advisor.text.layout import TextLayout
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
