"""An explanation, as marks on the map and bars of scores."""

import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from scheduler.advice.explain.nodes import NodeReport, by_score, ranked
from scheduler.advice.explain.report import ExplainReport, Suggestion
from scheduler.kube.resources import Object
from scheduler.ui.address import Address
from scheduler.ui.pods_by_node import PodsByNode
from scheduler.ui.views import clipped, some_lines
from scheduler.ui.views.node_map import Mark, NodeMap, badge, legend

_MOST_SCORES = 8
_MOST_NAMES = 6
_MOST_SUGGESTIONS = 12
_RULE_TONES = 6


class PodView:
    """An explanation, prepared once and drawn for every address."""

    def __init__(self, report: ExplainReport) -> None:
        self._report = report
        self._nodes = {each.name: each for each in report.nodes}
        rules = sorted({each.rejections[0].plugin for each in self._rejected})
        self._signs, self._best = _signs(rules), set(report.best)
        self._tones = {rule: f"rule-{index % _RULE_TONES}" for index, rule in enumerate(rules)}
        self._marks = {each.name: self._mark(each) for each in report.nodes}
        self._answer = self._describe()

    def to_json(self, pods_by_node: PodsByNode, address: Address) -> Object:
        pod, node = pods_by_node.pods.get(self._report.pod), self._nodes.get(address.node)
        return {
            "answer": self._answer,
            "workload": pod and badge(pod.workload, pods_by_node),
            "map": NodeMap(pods_by_node, address, self._marks).to_json(),
            "report": node and node.to_json(),
        }

    @property
    def _rejected(self) -> list[NodeReport]:
        return [each for each in self._report.nodes if not each.feasible]

    def _mark(self, node: NodeReport) -> Mark:
        if node.feasible:
            name, tone, sign = (
                ("Best", "best", "★") if node.name in self._best else ("Fits", "good", "✓")
            )
            return Mark(name, tone, sign, f"Scores {node.total}" if node.scores else "")
        first, *others = node.rejections
        also = ", ".join(dict.fromkeys(e.plugin for e in others if e.plugin != first.plugin))
        text = clipped(first.detail) + (f". Also {also}" if also else "")
        return Mark(first.plugin, self._tones[first.plugin], self._signs[first.plugin], text)

    def _describe(self) -> Object:
        report, eviction, condition = self._report, self._report.eviction, self._report.condition
        entries, verdict = legend(self._marks), report.verdict
        warnings = [*report.causes, *map(str, report.warnings), report.disagreement]
        return {
            "verdict": clipped(verdict.headline),
            "fits": bool(report.best),
            "succeeds": verdict.ok,
            "message": report.message and clipped(report.message),
            "warnings": some_lines([report.refusal and report.refusal.fix, *warnings]),
            "recorded": condition and report.disagreement and clipped(condition.message),
            "decision": report.decision and clipped(report.decision),
            "changes": None if report.changes is None else _suggestions(report.changes),
            "hints": some_lines(map(str, report.hints)),
            "annotations": _suggestions(report.annotations),
            "isOurs": report.is_ours,
            "preemption": eviction
            and {
                "node": eviction.node,
                "victims": [*map(str, eviction.victims[:_MOST_NAMES])],
                "count": len(eviction.victims),
                "breaksBudget": bool(eviction.budget_violations),
            },
            "legend": entries,
            "rejections": [each for each in entries if each["name"] in self._signs],
            "scores": self._scores(),
            "findings": some_lines(f"{each.message} {each.fix}" for each in report.findings),
            "notes": some_lines(
                note for note in report.notes if not (report.decision and report.decision in note)
            ),
        }

    def _scores(self) -> Object | None:
        """Makes a bar for each node or group of equal nodes. The pod's own node has one."""
        report = self._report
        fitting = ranked(report.nodes)
        if not (fitting and fitting[0].scores):
            return None
        is_crowded = len(fitting) > _MOST_SCORES
        rows = by_score(fitting, report.node) if is_crowded else [[each] for each in fitting]
        rows.sort(key=lambda row: (row[0].rank, row[0].name == report.node), reverse=True)
        rows[_MOST_SCORES:] = [row for row in rows[_MOST_SCORES:] if row[0].name == report.node]
        plugins = [name for name in fitting[0].scores if any(row[0].scores[name] for row in rows)]
        return {
            "plugins": [{"name": name, "sign": sign} for name, sign in _signs(plugins).items()],
            "rows": [
                {
                    "node": first.name,
                    "alike": len(others),
                    "scores": [first.scores[name] for name in plugins],
                    "total": first.total,
                    "preference": first.preference,
                    "isBest": first.name in self._best,
                    "isOwn": first.name == report.node,
                }
                for first, *others in rows
            ],
            "others": len(fitting) - sum(map(len, rows)),
        }


def _suggestions(suggestions: Sequence[Suggestion]) -> list[Object]:
    return [
        {
            "change": clipped(each.change),
            "how": clipped(each.how),
            "nodes": each.nodes[:_MOST_NAMES],
            "count": len(each.nodes),
        }
        for each in suggestions[:_MOST_SUGGESTIONS]
    ]


def _signs(plugins: Iterable[str]) -> dict[str, str]:
    """Gives each plugin a letter of its own: if possible, the initial of a word in its name."""
    signs: dict[str, str] = {}
    for name in plugins:
        initials = re.findall("[A-Z]", name.removeprefix("Node"))
        free = (each for each in (*initials, *ascii_uppercase) if each not in signs.values())
        signs[name] = next(free, "?")
    return signs
