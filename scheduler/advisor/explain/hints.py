"""Hints at the cause of a rejection, where the rejection alone would mislead."""

from collections.abc import Iterator, Sequence

from scheduler.advisor.explain.case import Case
from scheduler.advisor.explain.near_misses import near_miss_hints
from scheduler.advisor.explain.report import Hint, NodeReport, Topic
from scheduler.advisor.explain.sources import source_hints
from scheduler.advisor.explain.unadvertised import unadvertised_hints
from scheduler.advisor.explain.volume_misses import volume_hints
from scheduler.advisor.pitfalls.operating_systems import OperatingSystems
from scheduler.advisor.reading.manifest import dig
from scheduler.simulation.controllers.attachments import Attachments

# In order of relevance: `pending` shows the first hint's fix.
_FINDERS = (unadvertised_hints, volume_hints, near_miss_hints, source_hints)
_MOST = 6


def find_hints(case: Case) -> list[Hint]:
    return [*dict.fromkeys(hint for find in _FINDERS for hint in find(case))][:_MOST]


def find_warnings(case: Case, nodes: Sequence[str], judged: Sequence[NodeReport]) -> Iterator[Hint]:
    """What would keep the pod from starting on `nodes`, where it is or would go."""
    if dig(case.body, "status", "phase") not in (None, "Pending"):
        return
    for attached in Attachments(case.simulation).elsewhere(case.pod):
        if others := [node for node in nodes if node != attached.node]:
            there = (each.objections for each in judged if each.name == attached.node)
            why = "".join(f" It cannot go there: {each.detail}." for each in next(there, ())[:1])
            message = f"On {others[0]} the pod hangs with a Multi-Attach error: {attached}.{why}"
            yield Hint(Topic.CANNOT_START, message, attached.fix)
    systems = OperatingSystems(case.assessment.view.nodes)
    if wrong := systems.wrong_for(case.body["spec"], case.pod.rules):
        yield Hint(Topic.CANNOT_START, f"The pod {wrong}.", wrong.fix)
