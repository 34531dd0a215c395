"""Extended resources, such as `example.com/gpu: 1`, on the nodes where devices provide them.

A node that has some of the resource allocatable has a device plugin for it. On any other, the pod
gets a claim that the scheduler makes.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from scheduler.cache.arrays import Column, Mask
from scheduler.cache.cluster import ClusterCache
from scheduler.cache.view import View
from scheduler.model.devices.claims import ResourceClaim
from scheduler.model.devices.pod_claims import ContainerNeed, RequestMapping
from scheduler.model.devices.requests import ClaimSpec, DeviceClass, DeviceRequest, Option
from scheduler.model.pod import Pod
from scheduler.plugins.devices.selectors import missing_library

_LONGEST_PREFIX = 58


class MadeClaim(NamedTuple):
    claim: ResourceClaim
    mappings: tuple[RequestMapping, ...]


def classes_providing(pod: Pod, cluster: ClusterCache) -> dict[str, DeviceClass]:
    classes = {
        need.resource: cluster.class_providing(need.resource) for need in pod.claims.extended
    }
    return {resource: found for resource, found in classes.items() if found}


def claims_by_nodes(pod: Pod, cluster: ClusterCache) -> Iterator[tuple[Mask, MadeClaim | None]]:
    """The claim that the pod needs, for each set of nodes that lack the same device plugins."""
    classes = classes_providing(pod, cluster)
    lacking = np.array([cluster.nodes.allocatable(resource) == 0 for resource in classes])
    remaining = cluster.nodes.everywhere()
    while remaining.any():
        pattern = lacking[:, remaining.argmax()]
        alike = (lacking == pattern[:, np.newaxis]).all(axis=0)
        remaining &= ~alike
        needed = {
            name: classes[name] for name, lacks in zip(classes, pattern, strict=True) if lacks
        }
        yield alike, _make_claim(pod, needed) if needed else None


def _make_claim(pod: Pod, classes: Mapping[str, DeviceClass]) -> MadeClaim:
    requests: list[DeviceRequest] = []
    mappings: list[RequestMapping] = []
    for resource, device_class in sorted(classes.items()):
        counts, served = _share_out([n for n in pod.claims.extended if n.resource == resource])
        requests += [
            DeviceRequest(name, (Option(name, device_class.name, count),))
            for name, count in counts.items()
        ]
        mappings += [RequestMapping(need.container, resource, name) for need, name in served]
    # The name is the same at every attempt, so that a request that got no reply can be repeated.
    name = (
        f"{pod.name}-extended-resources-"[:_LONGEST_PREFIX]
        + sha256(pod.uid.encode()).hexdigest()[:10]
    )
    spec = ClaimSpec(tuple(sorted(requests, key=lambda request: request.name)))
    claim = ResourceClaim(
        f"for {pod.uid}", pod.namespace, name, spec, owner_uid=pod.uid, for_extended_resources=True
    )
    return MadeClaim(claim, tuple(mappings))


def _share_out(
    needs: Sequence[ContainerNeed],
) -> tuple[dict[str, int], Collection[tuple[ContainerNeed, str]]]:
    """The requests for one resource, and those that each container is to use.

    An init container borrows from the containers that start after it. What those do not cover is
    one more request, which all init containers use in turn.
    """
    lasting = [need for need in needs if not need.runs_once]
    counts = {_request_name(need): need.count for need in lasting}
    served = [(need, _request_name(need)) for need in lasting]
    uncovered: dict[ContainerNeed, int] = {}
    for need in (each for each in needs if each.runs_once):
        missing = need.count
        for lender in lasting:
            if lender.position > need.position and missing > 0:
                served.append((need, _request_name(lender)))
                missing -= lender.count
        if missing > 0:
            uncovered[need] = missing
    if uncovered:
        largest = max(uncovered, key=uncovered.__getitem__)
        counts[_request_name(largest)] = uncovered[largest]
        served += [(need, _request_name(largest)) for need in uncovered]
    return counts, served


def _request_name(need: ContainerNeed) -> str:
    return f"container-{need.position}-request-{need.rank}"


def counting_devices(
    resources: Iterable[str], inputs: Sequence[Column], view: View
) -> list[Column] | None:
    """A score's requested and allocatable columns, with devices where they provide a resource.

    None if they provide none.
    """
    classes = {
        2 * index: found
        for index, found in enumerate(map(view.cluster.class_providing, resources))
        if found and not (found.unreadable or (found.selectors and missing_library()))
    }
    if not (classes and view.features.dra_scores_extended_resources):
        return None
    columns = list(inputs)
    for at, device_class in classes.items():
        counts = _count_devices(device_class, view.cluster)
        columns[at : at + 2] = np.where(inputs[at + 1], inputs[at : at + 2], counts)
    return columns


def _count_devices(device_class: DeviceClass, cluster: ClusterCache) -> tuple[Column, Column]:
    from scheduler.plugins.devices.matching import Match, match_devices

    table = cluster.devices.table(cluster.features)
    codes = match_devices(Option("", device_class.name), device_class, table).codes
    of_class = (codes == Match.YES) | (codes == Match.TAINTED)
    in_use, whole = table.by_site(of_class & table.taken), table.by_site(of_class)
    return in_use[table.sites.of_row], whole[table.sites.of_row]
