"""Writes the answers of `plan --add-nodes`, `--without-each` and `--compare-config`."""

from collections import Counter

from scheduler.advice.layout import TextLayout
from scheduler.advice.plan.comparison import ComparisonReport, Side
from scheduler.advice.plan.each_outage import OutagesReport
from scheduler.advice.plan.more_nodes import MoreNodesReport
from scheduler.advice.plan.text import write_plan
from scheduler.model.wording import counted

_MOST_ROWS = 12
_MOST_CASES = 4


def write_more_nodes(out: TextLayout, report: MoreNodesReport) -> None:
    addition, obstacle = report.sentences(out.names)
    if addition:
        out.say(addition, bold=True)
    if obstacle:
        out.say(obstacle, bold=True, fg="red")
    write_plan(out, report.plan)


def write_outages(out: TextLayout, report: OutagesReport) -> None:
    out.verdict(report.verdict)
    if anyway := sum(not each.node for each in report.plan.placements):
        out.say(f"{counted(anyway, 'pod')} would be Pending with every domain up: `plan` says why.")

    worst_first = sorted(report.outages, key=lambda each: (-len(each.pending), -len(each.lost)))
    shown = out.first(worst_first, _MOST_ROWS)
    rows = [["Domain", "Nodes", "Moved", "Pending", "Lost", "Preempted", "Survives"]]
    for each in shown:
        counts = len(each.nodes), each.moved, len(each.pending), len(each.lost), len(each.preempted)
        rows.append(
            [each.domain or '""', *(f"{n:,}" for n in counts), "yes" if each.survives else "no"]
        )
    out.gap()
    out.table(rows, strong=[row for row, each in enumerate(shown, 1) if not each.survives])
    out.more(worst_first, shown, "domain")

    for each in out.first([each for each in worst_first if not each.survives], _MOST_CASES):
        out.heading(f"Pending without {report.key}={each.domain}: {out.names(each.pending)}")
        out.say(each.message or "", 2)
    out.gap()
    if any(each.lost for each in report.outages):
        out.say("Lost pods have no controller to create them again, and do not count as Pending.")
    for note in report.plan.notes:
        out.say(note)


def write_comparison(out: TextLayout, report: ComparisonReport) -> None:
    before, after = report.before, report.after
    out.say(report.verdict.headline, bold=True)
    now, then = _figures(before), _figures(after)
    rows = [["", "Now", "Then"], *([name, f"{now[name]:,}", f"{then[name]:,}"] for name in now)]
    out.gap()
    out.table(
        rows, strong=[number for number, row in enumerate(rows) if number and row[1] != row[2]]
    )

    moves = Counter((each.workload, each.before, each.after) for each in report.moves)
    pending_first = sorted(moves, key=lambda move: None not in move)
    if moves:
        out.heading("Placements")
    for workload, old, new in (shown := out.first(pending_first, _MOST_ROWS)):
        pods = counted(moves[workload, old, new], "pod")
        out.say(f"{workload}: {pods} from {old or 'Pending'} to {new or 'Pending'}", 2)
    if hidden := len(moves) - len(shown):
        out.say(f"and {hidden:,} more (--all shows them)", 2, dim=True)

    for title, names in (
        ("Left Pending only then", _only(after.pending, before.pending)),
        ("Left Pending only now", _only(before.pending, after.pending)),
        ("Left empty only then", _only(after.empty_nodes, before.empty_nodes)),
        ("Left empty only now", _only(before.empty_nodes, after.empty_nodes)),
    ):
        if names:
            out.heading(title)
            out.say(out.names(names, _MOST_ROWS), 2)
    out.gap()
    out.say("Only pods that have no node yet are placed: running pods stay where they are.")
    for note in before.plan.notes:
        out.say(note)


def _figures(side: Side) -> dict[str, int]:
    return {
        "Placed pods": len(side.plan.placements) - len(side.pending),
        "Pending pods": len(side.pending),
        "Preempted pods": len(side.plan.victims),
        "Empty nodes": len(side.empty_nodes),
    }


def _only(these: list[str], others: list[str]) -> list[str]:
    both = set(others)
    return [each for each in these if each not in both]
