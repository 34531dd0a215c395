"""Writes an explanation: the verdict first, then what to do about it."""

from collections.abc import Sequence

from scheduler.advice.explain.report import ExplainReport, NodeReport, Suggestion
from scheduler.advice.rejections import NodeRejection
from scheduler.advice.report import TextLayout, grouped
from scheduler.inputs.cluster.missing_kinds import READER_ROLE
from scheduler.model.wording import counted, some_of
from scheduler.plugins.interface import Cause
from scheduler.simulation.simulator import PREFERENCE

_MOST_FINDINGS = 3

_MOST_COLUMNS = 4
_MOST_HEADER_WIDTH = 66
# The rejections get this many lines, so that the rest of the explanation stays on the screen.
_ROOM_FOR_REJECTIONS = 16
_ROOM_BESIDE_SCORES = 8
_MOST_REJECTIONS = 8


def write_explanation(out: TextLayout, report: ExplainReport) -> None:
    for cause in report.causes:
        out.say(cause, bold=True, fg="red")
    if refusal := report.refusal:
        out.say(f"Pod {report.pod} would not be created. {refusal}.", bold=True, fg="red")
        out.say(f"{refusal.fix} What follows holds once it is created.")
    out.gap()
    if report.missing_permissions:
        _partial_view(out, report)
    else:
        _verdict(out, report)
        for warning in report.warnings:
            out.gap()
            out.say(f"Warning: {warning}", fg="yellow")
        node_names = report.asked_nodes
        if report.own_node and not report.best:
            node_names = node_names or [report.own_node]
        if node_names or out.in_full:
            chosen = [each for each in report.nodes if out.in_full or each.name in node_names]
            winner = next((each for each in report.nodes if each.name in report.best[:1]), None)
            for node in sorted(chosen, key=lambda r: (r.feasible, r.rank), reverse=True):
                show_node(out, node, winner)
        elif not report.own_node:
            show_scores(out, report)
            show_rejected(out, report)
        _advice(out, report)
    _findings(out, report)
    out.gap()
    for note in report.notes:
        out.say(note)


def _verdict(out: TextLayout, report: ExplainReport) -> None:
    out.verdict(report.verdict, "green" if report.best else "red")
    if report.message and not report.own_node:
        out.say(report.message)
    if report.disagreement:
        out.gap()
        out.say(report.disagreement, fg="yellow")
        if report.condition and not report.node:
            out.item("Recorded:", report.condition.message, dim=True)


def _partial_view(out: TextLayout, report: ExplainReport) -> None:
    out.say(report.verdict.headline, bold=True)
    out.say(
        f"You may not list {', '.join(report.missing_permissions)} across the cluster. "
        f"The ClusterRole {READER_ROLE} allows that, and only reading."
    )
    if condition := report.condition:
        out.heading("Recorded condition")
        out.item(f"{condition.reason or condition.status}:", condition.message)
    if report.events:
        out.heading("Events")
    for event in report.events:
        out.item(event.time, f"{event.reason}: {event.message}", dim=True)


def _advice(out: TextLayout, report: ExplainReport) -> None:
    if report.hints:
        out.heading("What lies behind it")
    for hint in report.hints:
        out.item("-", str(hint))
    if eviction := report.eviction:
        out.heading("Preemption would make room")
        equals = f" (or an equal one of {eviction.equal_nodes:,} more)" * bool(eviction.equal_nodes)
        budget = ", against a PodDisruptionBudget" * bool(eviction.budget_violations)
        victims = some_of(map(str, eviction.victims), 8)
        where = "For its group" if report.evicts_for_gang else f"On {eviction.node}{equals}"
        out.say(f"{where}, it evicts {victims}{budget}.", 2)
    if report.helpful:
        out.heading("Any one of these changes would help")
        _suggestions(out, report.helpful, "It then fits on")
    elif report.changes is not None and not (report.eviction or report.annotations or report.hints):
        out.gap()
        out.say("No single toleration, dropped term or lowered request would let it fit.")
    if report.annotations:
        proviso = "" if report.is_ours else ", if py-scheduler were the pod's scheduler"
        out.heading(f"An annotation would help{proviso}")
        outcome = "It then goes to" if report.best else "It then fits on"
        _suggestions(out, report.annotations, outcome)


def _suggestions(out: TextLayout, suggestions: Sequence[Suggestion], outcome: str) -> None:
    for each in suggestions:
        out.item("-", f"{each.change}. {outcome} {some_of(each.nodes)}.")


def _findings(out: TextLayout, report: ExplainReport) -> None:
    findings = sorted(report.findings, key=lambda finding: -finding.severity)
    shown = findings if report.missing_permissions else out.first(findings, _MOST_FINDINGS)
    if shown:
        out.heading("Lint")
    for each in shown:
        out.item(f"{each.severity}:", f"{each.message} {each.fix} [{each.rule}]", fg="yellow")
    if hidden := len(findings) - len(shown):
        out.say(f"and {hidden:,} more (--all)", 2, dim=True)


def show_node(out: TextLayout, node: NodeReport, winner: NodeReport | None) -> None:
    if not node.feasible:
        out.heading(f"{node.name} is rejected")
        _rejections(out, node.rejections, 2)
        return
    out.heading(f"{node.name} fits" + (f", with {node.total}" if node.scores else ""))
    if figures := _figures(node):
        out.say(", ".join(f"{name} {score}" for name, score in figures.items()), 2)
    if winner and winner.rank > node.rank:
        out.say(_lead(winner, node), 2)


def show_scores(out: TextLayout, report: ExplainReport) -> None:
    """Writes the score table, in which nodes with equal scores share a column."""
    fitting, alike = report.ranked_nodes(), report.score_groups()
    if len(fitting) < 2:
        return
    count = _MOST_COLUMNS
    while count > 2 and sum(len(_title(group)) + 2 for group in alike[:count]) > _MOST_HEADER_WIDTH:
        count -= 1
    # The pod's own node always gets a column.
    own = [group for group in alike[count:] if group[0].name == report.node]
    columns = alike[: count - len(own)] + own
    figures = [_figures(group[0]) for group in columns]
    rows = [["Scores", *map(_title, columns)]]
    rows += ([name, *(str(each[name]) for each in figures)] for name in figures[0])
    rows.append(["total", *(str(group[0].total) for group in columns)])
    out.gap()
    out.table(rows, strong=[len(rows) - 1])
    if hidden := len(fitting) - sum(map(len, columns)):
        out.say(f"{counted(hidden, 'other node')} fit too (--node NAME, --all).", 2, dim=True)

    out.gap()
    winners = [each for each in fitting if each.rank == fitting[0].rank]
    if len(winners) > 1:
        out.say(f"A tie is broken at random: {some_of(each.name for each in winners)}.", 2)
    if losers := fitting[len(winners) :]:
        rival = next((each for each in losers if each.name == report.node), losers[0])
        out.say(_lead(alike[0][0], rival), 2)


def show_rejected(out: TextLayout, report: ExplainReport) -> None:
    """Writes the rejected nodes, nearest misses first. Similar ones share an entry if need be."""
    rejected = [
        NodeReport(each.name, _condensed(each.rejections))
        for each in report.nodes
        if not each.feasible
    ]
    if not rejected:
        return
    room = _ROOM_BESIDE_SCORES if len(report.nodes) - len(rejected) > 1 else _ROOM_FOR_REJECTIONS
    groups = [*grouped(rejected, lambda node: tuple(node.rejections)).values()]
    if sum(1 + len(group[0].rejections) for group in groups) > room:
        by_reason = grouped(rejected, lambda node: tuple(each[:2] for each in node.rejections))
        groups = [*by_reason.values()]
    for group in groups:
        group.sort(key=lambda node: node.name != report.node)
    groups.sort(key=lambda g: (g[0].name != report.node, len(g[0].rejections), -len(g)))

    out.heading(f"{counted(len(rejected), 'node')} rejected")
    width = max(len(each.plugin) for group in groups for each in group[0].rejections)
    left = len(rejected)
    for group in groups:
        first = group[0]
        if room <= len(first.rejections) and left < len(rejected):
            out.say(f"and {counted(left, 'node')} for other reasons (--all)", 2, dim=True)
            break
        if all(each.rejections == first.rejections for each in group):
            out.say(some_of(each.name for each in group), 2, fg="cyan")
        else:
            out.say(f"{first.name}, and {len(group) - 1:,} more for like reasons", 2, fg="cyan")
        _rejections(out, first.rejections[:_MOST_REJECTIONS], 4, width)
        if hidden := len(first.rejections[_MOST_REJECTIONS:]):
            out.say(f"and {hidden:,} more (--node {first.name})", 4, dim=True)
        room -= 1 + len(first.rejections)
        left -= len(group)


def _condensed(rejections: Sequence[NodeRejection]) -> list[NodeRejection]:
    """Merges the two sides of a mutual anti-affinity into one rejection."""
    condensed = list(rejections)
    for theirs in rejections:
        if theirs.cause is Cause.EXISTING_ANTI_AFFINITY:
            for index, own in enumerate(condensed):
                if own.cause is Cause.ANTI_AFFINITY and own.culprits == theirs.culprits:
                    condensed[index] = own._replace(detail=f"{own.detail} (mutual anti-affinity)")
                    condensed.remove(theirs)
                    break
    return condensed


def _rejections(
    out: TextLayout, rejections: Sequence[NodeRejection], indent: int, width: int = 0
) -> None:
    width = max(width, *(len(each.plugin) for each in rejections))
    for each in rejections:
        out.item(f"{each.plugin:{width}} ", each.detail, indent, dim=True)


def _title(group: Sequence[NodeReport]) -> str:
    return group[0].name + (f" +{len(group) - 1:,}" if len(group) > 1 else "")


def _figures(node: NodeReport) -> dict[str, int]:
    preference = {} if node.preference is None else {PREFERENCE: node.preference}
    return {**preference, **node.scores}


def _lead(winner: NodeReport, other: NodeReport) -> str:
    if winner.preference != other.preference:
        return (
            f"{winner.name} beats {other.name} on {PREFERENCE}, {winner.preference} to "
            f"{other.preference}, which outranks the total."
        )
    gaps = {name: score - other.scores[name] for name, score in winner.scores.items()}
    largest = sorted((name for name in gaps if gaps[name]), key=lambda name: -abs(gaps[name]))
    causes = ", ".join(f"{name} {gaps[name]:+}" for name in largest)
    return f"{winner.name} beats {other.name} by {winner.total - other.total}: {causes}."
