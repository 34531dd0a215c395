"""An upper bound on how many members of a group each node has devices for."""

from collections.abc import Sequence

import numpy as np

from scheduler.cache.arrays import Column
from scheduler.cache.view import View
from scheduler.model.pod import Pod
from scheduler.plugins.devices.demand import Demand, shared_claims, wants_devices
from scheduler.plugins.devices.refusals import find_refusal


def limit_by_devices(slots: Column, members: Sequence[Pod], view: View) -> Column:
    """Lowers each node's slots, if all members need the same, each in claims of its own."""
    cluster, first = view.cluster, members[0]
    if not wants_devices(first, cluster) or find_refusal(first, view):
        return slots
    from scheduler.plugins.devices.allocator import Allocator

    shared, demands = shared_claims(members), [Demand(pod, cluster) for pod in members]
    needs = {
        (pod.claims.extended, *(claim.spec for claim in demand.unallocated))
        for pod, demand in zip(members, demands, strict=True)
    }
    if len(needs) > 1:
        return slots
    shared_specs = {c.spec for each in demands for c in each.unallocated if c.name in shared}
    for nodes, claims, _ in demands[0].variants():
        own = [claim for claim in claims if claim.spec not in shared_specs]
        allocator = Allocator(own, cluster.devices, view.features, view)
        table = allocator.table
        for want, *alternatives in allocator.requests:
            free = want.matches.usable & ~allocator.occupancy.taken
            if not (alternatives or want.option.admin_access or (free & table.divisible).any()):
                most = table.by_site(free)[table.sites.of_row] // (want.option.count or 1)
                slots = np.where(nodes, np.minimum(slots, most), slots)
    return slots
