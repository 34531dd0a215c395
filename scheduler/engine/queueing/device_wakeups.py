"""Which of the pods that wait for devices a claim, slice, class or taint rule could help."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from scheduler.cache.arrays import Mask
from scheduler.cache.cluster import Cluster
from scheduler.model.devices.claims import ResourceClaim
from scheduler.model.devices.classes import IMPLICIT_RESOURCE_PREFIX, DeviceClass
from scheduler.model.devices.requests import ClaimSpec
from scheduler.model.devices.slices import ResourceSlice
from scheduler.model.devices.taints import TaintRule
from scheduler.model.pausable import in_one_piece
from scheduler.model.pod import Pod
from scheduler.model.wire import Named
from scheduler.plugins.devices.demand import Demand
from scheduler.plugins.devices.selectors import missing_library

# Beyond this many different needs, an event wakes the others without asking.
MOST_CHECKED = 32


class DeviceNeed(NamedTuple):
    """Claims that could not be allocated together. Replicas of one template have the same."""

    specs: tuple[ClaimSpec, ...]


def needs_of(pod: Pod, cluster: Cluster) -> Iterator[DeviceNeed]:
    for variant in Demand(pod, cluster).variants():
        yield DeviceNeed(tuple(claim.spec for claim in variant.claims))


def classes_asked_for(pod: Pod, cluster: Cluster) -> set[str]:
    """By their names, or by those of the extended resources that they may come to provide."""
    options = (each for claim in Demand(pod, cluster).unallocated for each in claim.spec.options)
    extended = pod.claims.extended if cluster.features.dra_extended_resource else ()
    return {each.device_class for each in options} | {each.resource for each in extended}


def names_of(device_class: DeviceClass) -> tuple[str, ...]:
    name = device_class.name
    return name, IMPLICIT_RESOURCE_PREFIX + name, device_class.extended_resource


def needs_helped(
    needs: Collection[DeviceNeed], old: Named | None, new: Named | None, cluster: Cluster
) -> Iterator[DeviceNeed]:
    """Those that can now be met, or fail differently, on a node that the change bears on."""
    if not needs:
        return
    if isinstance(old, TaintRule):
        yield from needs
        return
    if not (pools := set(_pools_improved(old, new))):
        return
    table = cluster.devices.table(cluster.features)
    reaches = np.zeros(len(table.used_at), np.bool_)
    for pool in pools:
        reaches[table.reaches_of(pool)] = True
    nodes = (table.sites.total(reaches) > 0)[table.sites.of_row]
    for number, need in enumerate(needs):
        if number >= MOST_CHECKED or _may_fit(need, nodes, cluster):
            yield need


def _pools_improved(old: Named | None, new: Named | None) -> Iterable[tuple[str, str]]:
    if isinstance(old, ResourceClaim) and old.allocation:
        kept = new.allocation.uses if isinstance(new, ResourceClaim) and new.allocation else ()
        return (use.device[:2] for use in old.allocation.uses if use not in kept)
    # Even a slice that goes may leave its pool valid, or an older generation the newest.
    return (each.pool for each in (old, new) if isinstance(each, ResourceSlice))


def _may_fit(need: DeviceNeed, nodes: Mask, cluster: Cluster) -> bool:
    from scheduler.plugins.devices.allocator import Allocator, Outcome

    for spec in need.specs:
        for option in spec.options:
            found = cluster.devices.classes.get(option.device_class)
            if not found or ((found.selectors or option.selectors) and missing_library()):
                return False

    def fits() -> bool:
        claims = [ResourceClaim(str(n), "", "", spec) for n, spec in enumerate(need.specs)]
        survey = Allocator(claims, cluster.devices, cluster.features).survey(nodes)
        return bool(np.isin(survey.outcomes[nodes], (Outcome.FITS, Outcome.ERROR)).any())

    try:
        next(in_one_piece(fits))
    except StopIteration as answer:
        return bool(answer.value)
    return True  # It would take a pause, which only the pod's own attempt can afford.
