"""When two pods get the same answer from the built-in rules, so that it can be kept."""

from collections.abc import Hashable, Iterator

from scheduler.cache.measures import MOST_ASKED_SINGLY
from scheduler.cache.view import View
from scheduler.model.devices.pod_claims import NO_CLAIMS
from scheduler.model.pod import Pod
from scheduler.model.rules import Rules
from scheduler.model.volumes import NO_VOLUMES
from scheduler.plugins.devices.demand import wants_devices
from scheduler.plugins.not_evaluated import rule_count


def likeness(pod: Pod, view: View) -> Hashable | None:
    """All but the labels. None for a pod that asks for devices, which is like no other.

    Whoever keeps it must keep the pod too, since equal requests are told by their identity.
    """
    if pod.claims is not NO_CLAIMS and wants_devices(pod, view.cluster):
        return None
    return (
        pod.scheduler_name,
        pod.namespace,
        pod.rules,
        id(pod.request),
        pod.needed_features,
        pod.volumes == NO_VOLUMES,
        pod.volumes.images,
    )


def label_likeness(pod: Pod, view: View) -> Hashable | None:
    """What the labels mean to the rules. Replicas may differ in others, as a StatefulSet's do.

    None if the pod has too many rules, or too many terms select it, to follow them one by one.
    """
    if rule_count(pod) > MOST_ASKED_SINGLY or len(terms := view.terms_on(pod)) > MOST_ASKED_SINGLY:
        return None
    return tuple(map(pod.labels.get, _keys_read(pod.rules))), frozenset(terms.items())


def _keys_read(rules: Rules) -> Iterator[str]:
    for selector in (*(t.selector for t in rules.affinity), *(c.selector for c in rules.spread)):
        yield from sorted(each.key for each in (selector.requirements if selector else ()))
    for constraint in rules.spread:
        yield from constraint.match_label_keys
