"""Finding the claims that hold more of a device than there is of it."""

from collections.abc import Iterator

from scheduler.cache.cluster import Cluster
from scheduler.cache.devices.table import DeviceTable
from scheduler.cache.devices.usage import Holding
from scheduler.model.devices.allocation import Allocation, DeviceUse
from scheduler.model.devices.claims import ResourceClaim


def shown_rivals(
    claim: ResourceClaim, allocation: Allocation | None, cluster: Cluster
) -> list[Holding]:
    """What other claims' statuses hold against an allocation that the cache counts already."""
    table = cluster.devices.table(cluster.features)
    return [
        holding
        for use in (allocation.uses if allocation else ())
        if not use.admin_access
        for holding in _contenders(use, table)
        if (holding.namespace, holding.claim) != (claim.namespace, claim.name)
        and cluster.devices.is_shown(holding)
    ]


def _contenders(use: DeviceUse, table: DeviceTable) -> Iterator[Holding]:
    usage = table.usage
    if usage.is_exclusive(use.device):
        yield from usage.holdings(use.device)
    for slot in table.slots_of(use.device):
        device, its_slice = table.devices[slot], table.slice_of[slot]
        if use.share_id:
            consumed = usage.consumed(use.device)
            if any(consumed[name] > has.value for name, has in device.description.capacity):
                yield from usage.holdings(use.device)
        if device.consumes and (pool := table.whole_pool(its_slice.pool)):
            left = table.counters_left(pool, usage)
            overdrawn = {key for key, _ in pool.consumption(its_slice, device) if left[key] < 0}
            for each in pool.all_slices if overdrawn else ():
                for other in each.devices:
                    if not overdrawn.isdisjoint(dict(pool.consumption(each, other))):
                        yield from usage.holdings(other.id)
