"""Hints at the cause of a rejection, where the rejection alone would mislead."""

from collections.abc import Iterator, Sequence

from scheduler.advice.explain.assessed_pod import AssessedPod
from scheduler.advice.explain.near_misses import near_miss_hints
from scheduler.advice.explain.report import ExplainHint, HintTopic, NodeReport
from scheduler.advice.explain.sources import source_hints
from scheduler.advice.explain.unadvertised import unadvertised_hints
from scheduler.advice.explain.volume_misses import volume_hints
from scheduler.advice.operating_systems import OperatingSystems
from scheduler.inputs.manifest import dig
from scheduler.simulation.controllers.attachments import Attachments

# The most relevant finder comes first, because `pending` shows only the first hint's fix.
_FINDERS = (unadvertised_hints, volume_hints, near_miss_hints, source_hints)
_MOST = 6


def find_hints(assessed: AssessedPod) -> list[ExplainHint]:
    return [*dict.fromkeys(hint for find in _FINDERS for hint in find(assessed))][:_MOST]


def find_warnings(
    assessed: AssessedPod, nodes: Sequence[str], judged: Sequence[NodeReport]
) -> Iterator[ExplainHint]:
    """What would keep the pod from starting on `nodes`, where it is or would go."""
    if dig(assessed.body, "status", "phase") not in (None, "Pending"):
        return
    for attached in Attachments(assessed.simulation).elsewhere(assessed.pod):
        if others := [node for node in nodes if node != attached.node]:
            there = (each.rejections for each in judged if each.name == attached.node)
            why = "".join(f" It cannot go there: {each.detail}." for each in next(there, ())[:1])
            message = f"On {others[0]} the pod hangs with a Multi-Attach error: {attached}.{why}"
            yield ExplainHint(HintTopic.CANNOT_START, message, attached.fix)
    systems = OperatingSystems(assessed.assessment.view.nodes)
    if wrong := systems.wrong_for(assessed.body["spec"], assessed.pod.rules):
        yield ExplainHint(HintTopic.CANNOT_START, f"The pod {wrong}.", wrong.fix)
