"""The allocator's outcomes as rejections, in kube-scheduler's words."""

from collections.abc import Iterator

import numpy as np

from scheduler.cache.arrays import Mask
from scheduler.cache.promises import Promise
from scheduler.cache.view import View
from scheduler.model.devices.claims import ResourceClaim
from scheduler.plugins.devices.allocator import Allocator, Outcome
from scheduler.plugins.devices.demand import Variant
from scheduler.plugins.devices.matching import Match
from scheduler.plugins.devices.refusals import RETRY_ON, reject_nodes
from scheduler.plugins.devices.shortfall import Shortfall
from scheduler.plugins.devices.wants import AllocationError
from scheduler.plugins.interface import Cause, Rejection

CANNOT_ALLOCATE = "cannot allocate all claims"
INVALID_POOLS = "invalid resource pools were encountered"
TIMED_OUT = "timed out trying to allocate devices"
FAILED = "node(s) had an error in allocation"


def check_unallocated(variant: Variant, view: View) -> Iterator[Rejection]:
    for claim in variant.claims:
        for promise in view.promised.about(claim.uid)[:1] if view.promised else ():
            yield _check_shared(claim, promise, view)
    inventory = view.cluster.devices
    scope = variant.nodes if view.scope is None else variant.nodes & view.scope
    allocator = Allocator(variant.claims, inventory, view.features, view)
    outcomes = np.where(variant.nodes, allocator.survey(scope).outcomes, Outcome.FITS)
    if not np.count_nonzero(outcomes):
        return

    def shortfall(row: int) -> str:
        return Shortfall(allocator, inventory, row).describe()

    def error(row: int) -> str:
        try:
            allocator.search(row)
        except AllocationError as raised:
            return str(raised)
        raise AssertionError("a search that failed has to fail again")

    no_fit = outcomes == Outcome.NO_FIT
    for field, nodes in _with_unsupported_devices(allocator):
        reason = f"node(s) had devices with {field}, which py-scheduler does not evaluate"
        yield reject_nodes(no_fit & nodes, reason, shortfall)
        no_fit &= ~nodes
    yield reject_nodes(no_fit, CANNOT_ALLOCATE, shortfall)
    if outcomes.max() > Outcome.NO_FIT:
        too_much = "the selectors or the combinations of devices take too long to try"
        yield reject_nodes(outcomes == Outcome.INVALID_POOL, INVALID_POOLS, shortfall)
        yield reject_nodes(outcomes == Outcome.TIMED_OUT, TIMED_OUT, lambda _: too_much)
        yield Rejection(
            outcomes == Outcome.ERROR, FAILED, error, retry_on=RETRY_ON, cause=Cause.ERROR
        )


def _check_shared(claim: ResourceClaim, promise: Promise, view: View) -> Rejection:
    """A claim that the pod shares with a nominee must stay usable from the nominee's node."""
    elsewhere, nominee = view.nodes.nowhere(), promise.pod
    for other, allocation in promise.allocations():
        if other.uid == claim.uid:
            elsewhere = ~view.nodes.matching(allocation.nodes)
    why = f"claim {claim.name} is kept for waiting pod {nominee} on {nominee.node_name}"
    return reject_nodes(elsewhere, CANNOT_ALLOCATE, lambda _: why)


def _with_unsupported_devices(allocator: Allocator) -> Iterator[tuple[str, Mask]]:
    table = allocator.table
    for field in table.unsupported_fields:
        has_field = np.array([each.unsupported == field for each in table.traits])[table.traits_of]
        codes = np.array([want.matches.codes for want in allocator.wants])
        slots = has_field & (codes == Match.UNSUPPORTED).any(axis=0)
        yield field, table.by_site(slots)[table.sites.of_row] > 0
