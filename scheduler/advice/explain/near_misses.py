"""Labels, keys and tolerations that match nothing, but very nearly do."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from scheduler.advice.explain.assessed_pod import AssessedPod
from scheduler.advice.explain.report import ExplainHint, HintTopic
from scheduler.advice.misspellings import LabelIndex, nearest_keys
from scheduler.model.node import Taint, Toleration
from scheduler.model.rules import PodTerm
from scheduler.model.selectors import Requirement
from scheduler.model.wording import some_of
from scheduler.plugins.interface import Cause

_MOST_TRIED = 20


def corrections(wanted: Requirement, labels: LabelIndex) -> list[Requirement]:
    """The requirements that may have been meant. Empty if some label meets this one."""
    if wanted.operator == "In":
        if not wanted.values.isdisjoint(labels.values.get(wanted.key, ())):
            return []
        values = islice(sorted(wanted.values), _MOST_TRIED)
        found = (each for value in values for each in labels.instead_of(wanted.key, value))
        return [Requirement(k, "In", frozenset([v or ""])) for k, v in dict.fromkeys(found)]
    if wanted.operator in ("NotIn", "DoesNotExist"):
        return []
    return [replace(wanted, key=key) for key, _ in labels.instead_of(wanted.key, None)]


def near_miss_hints(assessed: AssessedPod) -> Iterator[ExplainHint]:
    rules = assessed.pod.rules
    if assessed.rejections(Cause.NODE_AFFINITY):
        wanted = sorted(rules.nodes.selector.requirements, key=str)
        wanted += (each for term in rules.nodes.terms or () for each in term.match_expressions)
        yield from _labels(wanted, assessed.node_labels, "node")
    if assessed.rejections(Cause.TAINT):
        yield from _tolerations(assessed)
    if assessed.rejections(Cause.POD_AFFINITY, Cause.MISSING_TOPOLOGY_KEY):
        keys = [each.topology_key for each in rules.affinity]
        keys += (each.topology_key for each in rules.spread if each.hard)
        yield from _labels(
            [Requirement(key, "Exists") for key in keys], assessed.node_labels, "node"
        )
    for term in rules.affinity[:_MOST_TRIED] if assessed.rejections(Cause.POD_AFFINITY) else ():
        yield from _pods(term, assessed)


def _labels(wanted: list[Requirement], labels: LabelIndex, noun: str) -> Iterator[ExplainHint]:
    def named(each: Requirement) -> str:
        return each.key if each.operator == "Exists" else str(each)

    for each in islice(dict.fromkeys(wanted), _MOST_TRIED):
        if meant := [*map(named, corrections(each, labels)[:3])]:
            yield ExplainHint(
                HintTopic.NEAR_MISS,
                f"No {noun} has the label {named(each)}.",
                f"Did you mean {' or '.join(meant)}?",
            )


def _tolerations(assessed: AssessedPod) -> Iterator[ExplainHint]:
    own = assessed.pod.rules.tolerations
    taints = {taint for node in assessed.assessment.view.nodes for taint in node.taints}
    blocking = sorted((t for t in taints if t.is_hard and not t.tolerated_by(own)), key=str)
    idle = [each for each in own if not any(map(each.tolerates, taints))]
    for taint in blocking[:_MOST_TRIED]:
        for toleration in idle[:_MOST_TRIED]:
            if len(differences := _differences(toleration, taint)) == 1:
                [(field, given, needed)] = differences
                yield ExplainHint(
                    HintTopic.NEAR_MISS,
                    f'The toleration for {toleration.key} has the {field} "{given}", so it misses '
                    f"the taint {taint}.",
                    f'Did you mean "{needed}"?',
                )


def _differences(toleration: Toleration, taint: Taint) -> list[tuple[str, str, str]]:
    """The fields that differ. Empty for unlike keys, and for tolerations that Kubernetes adds."""
    if toleration.key.startswith("node.kubernetes.io/"):
        return []
    if toleration.key != taint.key and not nearest_keys(toleration.key, [taint.key]):
        return []
    value = taint.value if toleration.operator == "Exists" else toleration.value
    fields = (
        ("key", toleration.key, taint.key),
        ("value", value, taint.value),
        ("effect", toleration.effect or taint.effect, taint.effect),
    )
    return [each for each in fields if each[1] != each[2]]


def _pods(term: PodTerm, assessed: AssessedPod) -> Iterator[ExplainHint]:
    cluster, selector = assessed.simulation.cluster, term.selector
    if selector is None:
        return
    namespaces = {pod.namespace for pod in cluster.pods.values()}
    covered = {name for name in namespaces if term.covers(name, cluster.namespace_labels(name))}
    having = {pod.namespace for pod in cluster.pods.values() if selector.matches(pod.labels)}
    if having and having.isdisjoint(covered):
        yield ExplainHint(
            HintTopic.NEAR_MISS,
            f"The pods with {selector} are in namespace {some_of(sorted(having))}, where the "
            "affinity term does not look.",
            "Add `namespaces` or a `namespaceSelector` to the term.",
        )
    elif not having:
        labels = LabelIndex(pod.labels for pod in cluster.pods.values() if pod.namespace in covered)
        yield from _labels(sorted(selector.requirements, key=str), labels, "placed pod")
