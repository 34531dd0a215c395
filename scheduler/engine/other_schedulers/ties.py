"""The hard rules by which one pod's place matters to another pod."""

from collections.abc import Iterator
from typing import NamedTuple

from scheduler.cache.cluster import Cluster
from scheduler.cache.view import View
from scheduler.engine.profile import Profile
from scheduler.model.pod import Pod
from scheduler.model.rules import PodTerm, SpreadConstraint
from scheduler.plugins.interface import Cause
from scheduler.plugins.pod_topology_spread import PodTopologySpread, spread_query

THEIR_PROFILE = Profile()
"""We cannot read another scheduler's configuration, so we take it to have the defaults."""


class Tie(NamedTuple):
    """A rule that counts both pods if their nodes have the same value for the topology key."""

    cause: Cause
    topology_key: str


def ties(pod: Pod, profile: Profile, other: Pod, view: View) -> Iterator[Tie]:
    """The rules by which `other` can keep `pod` out of a topology domain."""
    for cause, owner, selected in (
        (Cause.ANTI_AFFINITY, pod, other),
        (Cause.EXISTING_ANTI_AFFINITY, other, pod),
    ):
        for term in owner.rules.anti_affinity:
            if _selects(term, selected, view.cluster):
                yield Tie(cause, term.topology_key)
    for constraint in hard_spread(pod, profile, view):
        if (query := spread_query(constraint, pod)) and query.of(other):
            yield Tie(Cause.SPREAD, constraint.topology_key)


def hard_spread(pod: Pod, profile: Profile, view: View) -> list[SpreadConstraint]:
    plugin = profile.filter_of(PodTopologySpread)
    return plugin.constraints(pod, view, hard=True) if plugin else []


def _selects(term: PodTerm, pod: Pod, cluster: Cluster) -> bool:
    return (
        term.selector is not None
        and term.selector.matches(pod.labels)
        and term.covers(pod.namespace, cluster.namespace_labels(pod.namespace))
    )


def ports_clash(one: Pod, other: Pod) -> bool:
    return any(
        port.clashes_with(taken)
        for port in one.request.host_ports
        for taken in other.request.host_ports
    )


def disks_clash(one: Pod, other: Pod) -> bool:
    """Whether they name an inline disk that two pods of one node cannot share."""
    return any(
        disk.name == taken.name and (disk.writable or taken.writable)
        for disk in one.volumes.disks
        for taken in other.volumes.disks
    )


def share_exclusive_claim(one: Pod, other: Pod, cluster: Cluster) -> bool:
    """Whether they mount the same ReadWriteOncePod claim. That clashes on any two nodes."""
    if not (one.volumes.claims and other.volumes.claims):
        return False
    theirs = {claim.uid for claim in cluster.storage.claims_of(other)}
    return any(
        claim.uid in theirs and "ReadWriteOncePod" in claim.access_modes
        for claim in cluster.storage.claims_of(one)
    )
