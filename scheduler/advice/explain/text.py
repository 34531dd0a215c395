"""Writes an explanation: the verdict first, then what to do about it."""

from collections.abc import Sequence

from scheduler.advice.explain.report import ExplainReport, Suggestion
from scheduler.advice.explain.text_of_nodes import show_node, show_rejected, show_scores
from scheduler.advice.layout import TextLayout
from scheduler.inputs.permissions import READER_ROLE
from scheduler.model.wording import some_of

_MOST_FINDINGS = 3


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
        where = "For its group" if report.evicts_for_group else f"On {eviction.node}{equals}"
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
