"""Writes how many more replicas fit."""

from scheduler.advice.capacity.counter import CapacityReport
from scheduler.advice.layout import TextLayout
from scheduler.model.wording import counted

_MOST_ROWS = 10


def write_capacity(out: TextLayout, report: CapacityReport) -> None:
    out.verdict(report.verdict, "green" if report.more else "red")
    if report.pending:
        out.say(f"{report.pending:,} of those would not be placed: `plan` says why.")
    for title, counts in (("Zone", report.zones), ("Node", report.nodes)):
        rows = [[name, f"{count:,}"] for name, count in counts.items()]
        if report.more and rows:
            out.gap()
            out.table([[title, "More"], *(shown := out.first(rows, _MOST_ROWS))])
            if hidden := len(rows) - len(shown):
                out.say(f"and {counted(hidden, f'more {title.lower()}')} (--all)", 2, dim=True)
    if report.message:
        out.heading("What runs out first" if report.more else "What is lacking")
        for limit in report.limits:
            where = f", on {counted(limit.nodes, 'node')}" if limit.nodes else ""
            out.say(limit.reason + where, 2)
            out.item("-", limit.detail, indent=4)
        if not report.limits:
            out.say(report.message, 2)
    out.gap()
    for note in report.notes:
        out.say(note)
