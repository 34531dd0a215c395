"""Rules that a pod's author never wrote, and where each of them comes from."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from scheduler.advisor.explain.case import Case
from scheduler.advisor.explain.report import Hint, Topic
from scheduler.advisor.policies.limit_ranges import LimitRange, containers_with_default_request
from scheduler.advisor.policies.namespace_selectors import namespace_selector
from scheduler.advisor.reading.manifest import dig
from scheduler.model.quantity import format_amount, parse_amount
from scheduler.model.selectors import Requirement
from scheduler.model.wording import some_of
from scheduler.plugins.interface import Cause
from scheduler.plugins.taint_toleration import blocking_taints

_OF_CONDITIONS = {
    f"node.kubernetes.io/{name}"
    for name in (
        *("not-ready", "unreachable", "network-unavailable"),
        *("disk-pressure", "memory-pressure", "pid-pressure"),
    )
}


class DefaultRequest(NamedTuple):
    source: str
    containers: list[str]


def selector_source(entry: Requirement, case: Case) -> str | None:
    """What has added an entry to the pod's nodeSelector."""
    name = case.body["spec"].get("runtimeClassName", "")
    found = case.world.get("RuntimeClass", "", name)
    if dig(found and found.body, "scheduling", "nodeSelector", entry.key) in entry.values:
        return f"RuntimeClass {name}"
    namespace = case.world.get("Namespace", "", case.pod.namespace)
    for annotation, key, value in namespace_selector(namespace.body if namespace else None):
        if key == entry.key and value in entry.values:
            return f"the annotation {annotation} of Namespace {case.pod.namespace}"
    return None


def limit_ranges(case: Case) -> list[LimitRange]:
    known = case.world.manifests("LimitRange")
    return [LimitRange(each.body) for each in known if each.namespace == case.pod.namespace]


def default_request(resource: str, case: Case) -> DefaultRequest | None:
    if not (containers := containers_with_default_request(case.body, resource)):
        return None
    giving = (str(each) for each in limit_ranges(case) if resource in each.defaults["requests"])
    return DefaultRequest(next(giving, "a LimitRange"), containers)


def overhead(resource: str, case: Case) -> int:
    return parse_amount(resource, dig(case.body, "spec", "overhead", resource) or 0)


def least_request(resource: str, case: Case) -> int:
    """The lowest request that the pod's author can set. It is never 0."""
    containers = len(case.body["spec"].get("containers", ()))
    minimums = (each.least_request(resource, containers) for each in limit_ranges(case))
    return overhead(resource, case) + max((1, *minimums))


def source_hints(case: Case) -> Iterator[Hint]:
    yield from _of_selectors(case)
    yield from _of_the_profile(case)
    yield from _of_requests(case)
    yield from _of_conditions(case)
    if case.body["spec"].get("hostNetwork") and case.rejections(Cause.HOST_PORT):
        yield Hint(
            Topic.SOURCE,
            "The pod has hostNetwork, under which every containerPort is a host port: "
            f"{some_of(map(str, case.pod.request.host_ports))}.",
            "Turn hostNetwork off, or have the program listen on another port.",
        )


def _of_selectors(case: Case) -> Iterator[Hint]:
    entries = case.pod.rules.nodes.selector.requirements
    nodes = case.assessment.view.nodes
    if not (entries and case.rejections(Cause.NODE_AFFINITY)):
        return
    name = case.body["spec"].get("runtimeClassName")
    if name and not case.world.get("RuntimeClass", "", name):
        yield Hint(
            Topic.SOURCE,
            f"The nodeSelector may come from RuntimeClass {name}, which was not read.",
            "Look there before you change the pod.",
        )
    for entry in sorted(entries, key=str):
        source = selector_source(entry, case)
        if source and not nodes.label(entry.key).is_in(entry.values).all():
            yield Hint(
                Topic.SOURCE,
                f"The nodeSelector {entry} comes from {source}, and not from the pod.",
                f"Give that label to a node that qualifies, or change {source}.",
            )


def _of_conditions(case: Case) -> Iterator[Hint]:
    """Hints for the taints that Kubernetes sets from an unhealthy node's conditions."""
    having: dict[str, list[str]] = defaultdict(list)
    nodes = case.assessment.view.nodes
    for node in (nodes[nodes.rows[name]] for name in nodes.names(case.open_but_for(Cause.TAINT))):
        for key in {taint.key for taint in blocking_taints(case.pod, node)} & _OF_CONDITIONS:
            having[key].append(node.name)
    for key, names in sorted(having.items()):
        yield Hint(
            Topic.SOURCE,
            f"Kubernetes sets the taint {key} from the conditions of {some_of(names)}.",
            "It goes by itself once the node is well again.",
        )


def _of_the_profile(case: Case) -> Iterator[Hint]:
    profile = f"the profile {case.assessment.profile.name} of the scheduler's configuration"
    for rejection in case.rejections(Cause.ADDED_AFFINITY)[:1]:
        names = case.assessment.view.nodes.names(rejection.nodes)
        yield Hint(
            Topic.SOURCE,
            f"It is the addedAffinity in {profile} that rules out {some_of(names)}, and no rule "
            "of the pod's.",
            "Label a node to meet it, change the profile, or give the pod another schedulerName.",
        )
    if not case.pod.rules.spread and case.rejections(Cause.SPREAD, Cause.MISSING_TOPOLOGY_KEY):
        yield Hint(
            Topic.SOURCE,
            f"The spread constraint comes from the defaultConstraints in {profile}.",
            "Change the profile, or give the pod topologySpreadConstraints, which replace those.",
        )


def _of_requests(case: Case) -> Iterator[Hint]:
    for resource in dict.fromkeys(each.resource or "" for each in case.rejections(Cause.RESOURCE)):
        if default := default_request(resource, case):
            yield Hint(
                Topic.SOURCE,
                f"The {resource} request of container {some_of(default.containers)} is the "
                f"default of {default.source}.",
                f"Give the container a request of its own, or change {default.source}.",
            )
        if amount := overhead(resource, case):
            name = case.body["spec"].get("runtimeClassName", "")
            yield Hint(
                Topic.SOURCE,
                f"{format_amount(resource, amount)} of the pod's {resource} request is the "
                f"overhead of RuntimeClass {name}".rstrip()
                + ".",
                "Allow for that in the containers' requests, or use another class.",
            )
