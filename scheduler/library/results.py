"""The answers of a cluster. Their fields hold plain values, and nothing in them changes later."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from scheduler.advisor.errors import FailureNote
from scheduler.advisor.text.page import Page

if TYPE_CHECKING:
    from scheduler.advisor import capacity, drift
    from scheduler.advisor.explain import result as explain
    from scheduler.advisor.lint import report as lint
    from scheduler.advisor.pending import result as pending
    from scheduler.advisor.world import World
    from scheduler.library import plans

Write = Callable[[Page, bool], None]
"""Writes a result's text, in full or not."""


class Found(Protocol):
    @property
    def succeeds(self) -> bool: ...

    def to_json(self) -> object: ...


class Remarks(NamedTuple):
    """Notes on the input that accompany a result."""

    notes: Sequence[str] = ()
    footer: Sequence[str] = ()
    """The last lines of the text."""
    beside_json: Sequence[str] = ()
    """The footer's lines that go to standard error with `-o json`."""

    @classmethod
    def on(cls, world: "World") -> "Remarks":
        offline, files = [*filter(None, [world.offline_note])], world.files
        footer = [*offline, files.summary()] if files.skipped or files.manifests else offline
        return cls([*dict.fromkeys(world.notes)], footer, footer if files.skipped else offline)


class Result:
    def __init__(self, found: Found, write: Write, remarks: Remarks) -> None:
        self._found, self._write, self._remarks = found, write, remarks

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        has_failure = any(isinstance(note, FailureNote) for note in self._remarks.notes)
        return self._found.succeeds and not has_failure

    @property
    def input_notes(self) -> list[str]:
        """What the command would say of its input on standard error."""
        return [*self._remarks.notes]

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `-o json`."""
        result: dict[str, Any] = json.loads(json.dumps(self._found.to_json()))
        return result

    def to_text(self, *, in_full: bool = False) -> str:
        """What the command prints into a pipe. `in_full` is `--all`."""
        return str(written_on(Page(), self, in_full))

    def __repr__(self) -> str:
        return self.to_text()


def written_on(page: Page, result: Result, in_full: bool) -> Page:
    result._write(page, in_full)
    for line in result._remarks.footer:
        page.say(line, dim=True)
    return page


def notes_beside_json(result: Result) -> Sequence[str]:
    return result._remarks.beside_json


class Explanation(Result):
    """Why a pod goes, or cannot go, to each node."""

    _found: "explain.Explanation"

    @property
    def best(self) -> list[str]:
        """The nodes that share the highest rank. Empty if none fits."""
        return [*self._found.best]

    @property
    def message(self) -> str | None:
        """What the pod's condition would say, if no node fits."""
        return self._found.message

    @property
    def scores(self) -> dict[str, dict[str, int]]:
        """For each node that fits, the weighted score from each rule."""
        return {node.name: {**node.scores} for node in self._found.nodes if node.feasible}

    @property
    def rejections(self) -> dict[str, list[str]]:
        """For each node that does not fit, the reasons."""
        rejected = (node for node in self._found.nodes if not node.feasible)
        return {node.name: [each.reason for each in node.objections] for node in rejected}


class Plan(Result):
    """Where every unplaced pod and replica would go. Pods are named `namespace/name`."""

    _found: "plans.Outcome"

    @property
    def placements(self) -> dict[str, str]:
        """The node of each pod that gets one."""
        return {each.pod: each.node for each in self._found.plan.placements if each.node}

    @property
    def unplaced(self) -> dict[str, str]:
        """Why each of the others gets none."""
        placements = self._found.plan.placements
        return {each.pod: each.message or "" for each in placements if not each.node}

    @property
    def victims(self) -> list[str]:
        """The pods that preemption would evict."""
        return [each.pod for each in self._found.plan.victims]


class Cause(NamedTuple):
    kind: str
    summary: str
    pods: list[str]
    fix: str


class Pending(Result):
    """What is stuck, and why."""

    _found: "pending.Pending"

    @property
    def causes(self) -> list[Cause]:
        """The largest first."""
        causes = self._found.causes
        return [Cause(each.kind, each.summary, [*each.pods], each.fix) for each in causes]


class Capacity(Result):
    """How many more replicas of a workload fit."""

    _found: "capacity.Capacity"

    @property
    def more(self) -> int:
        return self._found.more

    @property
    def nodes(self) -> dict[str, int]:
        """How many of them each node takes, the most first."""
        return {**self._found.nodes}


class Finding(NamedTuple):
    rule: str
    severity: str
    object: str
    message: str
    fix: str


class Lint(Result):
    """The scheduling rules that cannot mean what they seem to."""

    _found: "lint.FilteredReport"

    @property
    def findings(self) -> list[Finding]:
        return [
            Finding(each.rule.value, str(each.severity), str(each.manifest), each.message, each.fix)
            for each in self._found.findings
        ]


class Drift(Result):
    """The running pods whose required rules no longer hold."""

    _found: "drift.Drift"

    @property
    def violations(self) -> list["drift.Violation"]:
        return [*self._found.violations]
