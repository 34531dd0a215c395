"""Single changes that would let a Pending pod fit. The engine confirms each before it is named."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import numpy as np
from msgspec.structs import replace

from scheduler.advice.explain import sources
from scheduler.advice.explain.assessed_pod import AssessedPod
from scheduler.advice.explain.report import Suggestion
from scheduler.model.node import CORDON, Node, Taint, Toleration
from scheduler.model.pod import Pod
from scheduler.model.quantity import MEMORY, PODS, format_amount
from scheduler.model.rules import PodTerm
from scheduler.model.selectors import Selector
from scheduler.model.wording import some_of
from scheduler.plugins.interface import Cause
from scheduler.simulation.assessment import PlannedEviction

MOST_CHANGES = 3
# Each kind of change has this limit, since a pod may have thousands of terms.
_MOST_TRIED = 20
_MEBIBYTE = 2**20

T = TypeVar("T")
ChangedPod: TypeAlias = tuple[str, Pod]

_HIGHEST_FOR_USERS = 1_000_000_000
_MOST_PRIORITIES = 8


def find_changes(assessed: AssessedPod) -> list[Suggestion]:
    """Returns the changes that help. The best of each kind comes before the second best of any."""
    assess = assessed.simulation.engine.assess
    ranked: list[tuple[int, Suggestion]] = []
    for propose in (_tolerations, _node_rules, _pod_rules, _requests, _host_ports):
        tried = islice(propose(assessed), _MOST_TRIED)
        checked = [Suggestion(text, assess(changed).nodes) for text, changed in tried]
        helpful = sorted((each for each in checked if each.nodes), key=lambda s: -len(s.nodes))
        ranked += enumerate(helpful)
    ranked += enumerate(islice(_uncordonings(assessed), 1))
    ranked.sort(key=lambda pair: (pair[0], -len(pair[1].nodes)))
    return [suggestion for _, suggestion in ranked[:MOST_CHANGES]]


def with_rules(pod: Pod, **changed: Any) -> Pod:
    return replace(pod, rules=replace(pod.rules, **changed))


def _each_left_out(items: Sequence[T]) -> Iterator[tuple[T, tuple[T, ...]]]:
    return ((item, (*items[:index], *items[index + 1 :])) for index, item in enumerate(items))


def _nodes_closed_by_one_taint(assessed: AssessedPod) -> Iterator[tuple[Node, Taint, set[Taint]]]:
    """Yields the node, the taint, and that taint's other effects. A cordon counts as a taint."""
    pod, assessment = assessed.pod, assessed.assessment
    # A toleration may also change which domains a spread constraint counts.
    plugins = ("TaintToleration", "NodeUnschedulable", "PodTopologySpread")
    for row in np.flatnonzero(assessment.rejected_only_by(*plugins)).tolist():
        node = assessed.cluster.nodes[row]
        taints = set(node.blocking_taints(pod.rules.tolerations))
        if node.unschedulable and not CORDON.tolerated_by(pod.rules.tolerations):
            taints.add(CORDON)
        if len({(taint.key, taint.value) for taint in taints}) == 1:
            taint = taints.pop()
            yield node, taint, taints


def _uncordonings(assessed: AssessedPod) -> Iterator[Suggestion]:
    engine = assessed.simulation.engine
    closed = _nodes_closed_by_one_taint(assessed)
    cordoned = [node for node, taint, _ in closed if taint.key == CORDON.key]
    for node in cordoned[:_MOST_TRIED]:
        taints = tuple(each for each in node.taints if each != CORDON)
        with engine.transaction(cache_only=True):
            engine.put("Node", replace(node, unschedulable=False, taints=taints))
            nodes = engine.assess(assessed.pod).nodes
        if nodes:
            yield Suggestion(f"Uncordon node {node.name}", nodes)


def _tolerations(assessed: AssessedPod) -> Iterator[ChangedPod]:
    pod = assessed.pod
    # A cordoned node is usually about to be drained, so tolerating the cordon is bad advice.
    wanted = Counter(
        Toleration(taint.key, "", taint.value, "" if other_effects else taint.effect)
        for _, taint, other_effects in _nodes_closed_by_one_taint(assessed)
        if taint.key != CORDON.key
    )
    for each, _ in wanted.most_common():
        named = f"{each.key}={each.value}" if each.value else each.key
        effect = f":{each.effect}" if each.effect else ", with any effect"
        yield (
            f"Add a toleration for {named}{effect}",
            with_rules(pod, tolerations=(*pod.rules.tolerations, each)),
        )


def _node_rules(assessed: AssessedPod) -> Iterator[ChangedPod]:
    pod, rules = assessed.pod, assessed.pod.rules.nodes
    # A DaemonSet's node rules say where it should run, so dropping one is no fix.
    if pod.owner and pod.owner.kind == "DaemonSet":
        return
    for entry, entries in _each_left_out(sorted(rules.selector.requirements, key=str)):
        loosened = replace(rules, selector=Selector(frozenset(entries)))
        if not sources.selector_source(entry, assessed):
            yield f"Drop {entry} from the nodeSelector", with_rules(pod, nodes=loosened)
    if rules.terms is None:
        return
    what = f" ({rules.terms[0]})" if len(rules.terms) == 1 else ""
    if len(rules.terms) != 1 or len(rules.terms[0].match_expressions) <= 1:
        yield (
            f"Drop the required node affinity{what}",
            with_rules(pod, nodes=replace(rules, terms=None)),
        )
    for number, (term, others) in enumerate(_each_left_out(rules.terms), 1):
        place = f"term {number} of " if others else ""
        for expression, rest in _each_left_out(term.match_expressions):
            if rest or term.match_fields:
                terms = (*others, replace(term, match_expressions=rest))
                yield (
                    f"Drop {expression} from {place}the required node affinity",
                    with_rules(pod, nodes=replace(rules, terms=terms)),
                )


def _pod_rules(assessed: AssessedPod) -> Iterator[ChangedPod]:
    pod = assessed.pod

    def name(term: PodTerm) -> str:
        return f"term on {term.topology_key} ({term.selector or 'no labelSelector'})"

    for term, terms in _each_left_out(pod.rules.affinity):
        yield f"Drop the pod affinity {name(term)}", with_rules(pod, affinity=terms)
    for term, terms in _each_left_out(pod.rules.anti_affinity):
        # Without its last term on a key, a cap on that key would be malformed.
        cap = " and its cap" if term.max_per_domain > 1 else ""
        yield f"Drop the anti-affinity {name(term)}{cap}", with_rules(pod, anti_affinity=terms)
    for constraint, rest in _each_left_out(pod.rules.spread):
        if constraint.hard:
            text = f"Drop the spread constraint on {constraint.topology_key}"
            yield f"{text} (maxSkew {constraint.max_skew})", with_rules(pod, spread=rest)


def _requests(assessed: AssessedPod) -> Iterator[ChangedPod]:
    pod, assessment, request = assessed.pod, assessed.assessment, assessed.pod.request
    only_full = assessment.rejected_only_by("NodeResourcesFit")
    for resource, amount in request.amounts.items():
        candidates = only_full.copy()
        for _, rejection in assessment.rejections:
            if rejection.cause is Cause.RESOURCE and rejection.resource != resource:
                candidates &= ~rejection.nodes
        most = int(assessment.free(resource).max(where=candidates, initial=0))
        if resource == MEMORY and most > _MEBIBYTE:
            most -= most % _MEBIBYTE
        if resource == PODS or not sources.least_request(resource, assessed) <= most < amount:
            continue
        before, after = format_amount(resource, amount), format_amount(resource, most)
        text = f"Lower the pod's {resource} request from {before} to {after}"
        if default := sources.default_request(resource, assessed):
            text += f", by giving container {some_of(default.containers)} a request of its own"
        amounts = {**request.amounts, resource: most}
        yield text, replace(pod, request=replace(request, amounts=amounts))


def _host_ports(assessed: AssessedPod) -> Iterator[ChangedPod]:
    pod, request = assessed.pod, assessed.pod.request
    if not assessed.body["spec"].get("hostNetwork"):
        for port, ports in _each_left_out(request.host_ports):
            changed = replace(pod, request=replace(request, host_ports=ports))
            yield f"Drop the host port {port}", changed
    elif request.host_ports:
        changed = replace(pod, request=replace(request, host_ports=()))
        yield "Turn hostNetwork off, and give no hostPort", changed


def suggest_priority(assessed: AssessedPod) -> Suggestion | None:
    """Returns the least priority that lets the pod preempt, for one that cannot preempt now."""
    pod = assessed.pod
    if assessed.assessment.refusal:
        return None
    priorities = sorted(assessed.cluster.priorities)
    above = [each + 1 for each in priorities if pod.priority <= each < _HIGHEST_FOR_USERS]
    outranks_some = bool(priorities) and priorities[0] < pod.priority
    wanted = [pod.priority] * (outranks_some and not pod.may_preempt) + above
    for priority in dict.fromkeys([*wanted[: _MOST_PRIORITIES - 1], *wanted[-1:]]):
        if eviction := _eviction(priority, assessed):
            victims = some_of(map(str, eviction.victims))
            change = f"{_priority_change(priority, assessed)}, so that it preempts {victims}"
            return Suggestion(change, [eviction.node])
    return None


def _eviction(priority: int, assessed: AssessedPod) -> PlannedEviction | None:
    raised = replace(assessed.pod, priority=priority, may_preempt=True)
    preemption = assessed.simulation.engine.assess(raised).preempt()
    if not (preemption and preemption.eviction):
        return None
    # The pod's other replicas would get the same priority, so they cannot be its victims.
    own = assessed.objects.workload_of(assessed.body)
    for victim in preemption.eviction.victims:
        known = assessed.objects.get("Pod", victim.namespace, victim.name)
        if known and assessed.objects.workload_of(known.body) == own:
            return None
        if not known and (victim.namespace, victim.name.rpartition("-")[0]) == own[1:]:
            return None
    return preemption.eviction


def _priority_change(priority: int, assessed: AssessedPod) -> str:
    if priority == assessed.pod.priority:
        return "Give the pod a priority class whose preemptionPolicy is not Never"
    classes = [
        (each.get("value", 0), each["metadata"]["name"])
        for each in assessed.objects.bodies("PriorityClass")
        if priority <= each.get("value", 0) <= _HIGHEST_FOR_USERS
        and each.get("preemptionPolicy") != "Never"
    ]
    if not classes:
        return f"Give the pod a higher priority, with a new PriorityClass above {priority - 1:,}"
    value, name = min(classes)
    return f"Give the pod a higher priority, with priorityClassName {name} ({value:,})"
