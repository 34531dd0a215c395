"""DynamicResources' writes: allocating and reserving a pod's claims, and taking that back.

A device is counted from the decision until the watch shows its claim allocated. The assumed pod
covers the start of that time. The pod may be bound or deleted before the end, so from the first
write the devices are also held in the name of the write, until `settle`.
"""

import time
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import partial

from scheduler.cache.cluster import ClusterCache
from scheduler.cache.device_usage import shown_rivals
from scheduler.cache.devices.inventory import ClaimChoice, DeviceChoices
from scheduler.cache.devices.usage import Holding
from scheduler.controller.binding.claim_editor import ClaimEditor
from scheduler.controller.binding.pre_bind import ObjectChanges
from scheduler.kube import claim_writes as writes
from scheduler.kube.client import Client
from scheduler.kube.errors import ApiError, ClusterError
from scheduler.kube.writes import WRITE_TIMEOUT
from scheduler.model import devices
from scheduler.model.devices.claims import FINALIZER, ResourceClaim
from scheduler.model.pod import Pod
from scheduler.plugins.dynamic_resources import ClaimRelease
from scheduler.plugins.interface import ReservationLostError


class DevicePreBind:
    activity = "allocating devices"

    def __init__(self, client: Client, cluster: ClusterCache) -> None:
        self._client, self._cluster, self._inventory = client, cluster, cluster.devices
        self._editor = ClaimEditor(client)
        self._written: dict[int, dict[str, ResourceClaim | None]] = {}
        """For the choices being written, each claim that we have touched, as the server left it.
        None stands for a write that failed, and so may or may not have taken effect."""

    async def write(self, pod: Pod, choices: DeviceChoices) -> None:
        if not any(each is choices for each in self._cluster.assumed.get(pod.uid, {}).values()):
            raise ReservationLostError("the pod is gone")
        self._inventory.assume(id(choices), choices)
        written = self._written[id(choices)] = {}
        for choice in choices.claims:
            written[choice.claim.name] = None
            claim = await self._editor.edit(choice.claim, partial(self._reserve, pod, choice))
            written[choice.claim.name] = claim
            if choice.mappings:
                await writes.name_claim_in_pod(self._client, pod, choice.claim, choice.mappings)

    async def _reserve(
        self, pod: Pod, choice: ClaimChoice, claim: ResourceClaim | None
    ) -> ResourceClaim:
        chosen = choice.claim
        if claim is None and choice.mappings:
            claim = await writes.create_claim(self._client, chosen, pod)
        if claim is None or claim.terminating or not _is_the_same(claim, choice):
            raise ReservationLostError(f"claim {chosen} got deleted in the meantime")
        wanted = choice.allocation or chosen.allocation
        if found := claim.allocation:
            if not wanted or (found.uses, found.nodes) != (wanted.uses, wanted.nodes):
                raise ReservationLostError(
                    f"claim {chosen} got allocated elsewhere in the meantime"
                )
            # Write even if the claim looks reserved, since our copy of it may be stale.
            return await writes.reserve(self._client, claim, pod, None, time.time())
        if choice.allocation is None:
            raise ReservationLostError(f"claim {chosen} got deallocated in the meantime")
        if FINALIZER not in claim.finalizers:
            claim = await writes.protect(self._client, claim)
        for rival in shown_rivals(claim, choice.allocation, self._cluster):
            raise ReservationLostError(
                f"claim {rival.namespace}/{rival.claim} got {rival.use.device} in the meantime"
            )
        return await writes.reserve(self._client, claim, pod, choice.allocation, time.time())

    def awaited(self, choices: DeviceChoices) -> Collection[Hashable]:
        """The claims whose devices have binding conditions still to meet."""
        waiting = []
        for written in filter(None, self._written.get(id(choices), {}).values()):
            has_conditions = written.allocation and written.allocation.has_binding_conditions
            if not (has_conditions and self._cluster.features.dra_waits_for_devices):
                continue
            claim = self._inventory.claims.by_uid.get(written.uid)
            if claim is None or _is_older(claim, written):
                claim = written
            if claim.allocation != written.allocation:
                raise ReservationLostError(f"claim {claim} got deallocated in the meantime")
            if failed := claim.failed_conditions():
                raise ReservationLostError(f"a device of claim {claim} reports {failed[0]}")
            # Time it from the allocation, or pods that share the claim could renew it for ever.
            if claim.has_timed_out(choices.binding_timeout, time.time()):
                raise ReservationLostError(f"device binding timeout: claim {claim}")
            if claim.unmet_conditions():
                waiting.append(claim.uid)
        return waiting

    def timeout(self, choices: DeviceChoices) -> float:
        return choices.binding_timeout

    async def undo(self, pod: Pod, choices: DeviceChoices) -> None:
        """Unreserves the claims. If that fails, the pod's next attempt finds them reserved."""
        written = self._written.get(id(choices), {})
        for choice in choices.claims:
            if choice.claim.name in written:
                with suppress(ClusterError):
                    await self._editor.edit(choice.claim, partial(self._unreserve, pod, choice))

    async def _unreserve(
        self, pod: Pod, choice: ClaimChoice, _: ResourceClaim | None
    ) -> ResourceClaim | None:
        claim = await writes.read_claim(self._client, choice.claim)
        if claim and choice.mappings and claim.owner_uid == pod.uid:
            await writes.delete_claim(self._client, claim)
            return None
        if claim is None or not claim.is_reserved_for(pod.uid):
            return claim
        is_given_twice = shown_rivals(claim, claim.allocation, self._cluster)
        is_useless = is_given_twice or claim.unmet_conditions() or claim.failed_conditions()
        if len(claim.reserved_for) == 1 and is_useless:
            return await writes.deallocate(self._client, claim)  # Other devices may do better.
        return await writes.unreserve(self._client, claim, pod)

    async def settle(self, choices: DeviceChoices, changes: ObjectChanges) -> bool:
        written = self._written.get(id(choices), {})
        try:
            for chosen, _ in choices.new_allocations():
                if chosen.name in written:
                    await self._wait_until_shown(chosen, written[chosen.name], changes)
        finally:
            self._written.pop(id(choices), None)
            self._inventory.release(id(choices))
        return not all(
            self._inventory.is_shown(Holding(claim.namespace, claim.name, use))
            for claim, allocation in choices.new_allocations()
            for use in allocation.uses
        )

    async def _wait_until_shown(
        self, chosen: ResourceClaim, latest: ResourceClaim | None, changes: ObjectChanges
    ) -> None:
        """Waits until the cache shows the allocation, or the server says that there is none."""

        def awaited() -> Collection[Hashable]:
            cached = self._inventory.claims.get(chosen.name, chosen.namespace)
            is_shown = latest and cached and not _is_older(cached, latest)
            return () if is_shown else [(devices.CLAIM, chosen.name)]

        timeout = WRITE_TIMEOUT if latest else 0
        while not await changes.wait_out(awaited, timeout):
            timeout = WRITE_TIMEOUT
            with suppress(ClusterError):
                latest = await writes.read_claim(self._client, chosen)
                if not (latest and latest.allocation):
                    return


async def release_claim(client: Client, release: ClaimRelease) -> None:
    """Deletes or deallocates a claim, unless it has changed: a pod may have come to use it."""
    try:
        await (writes.delete_claim if release.delete else writes.deallocate)(client, release.claim)
    except ApiError as error:
        # Either way the claim has changed, and that wakes the pod.
        if error.status not in (404, 409):
            raise


def _is_the_same(claim: ResourceClaim, choice: ClaimChoice) -> bool:
    if choice.mappings:
        return (claim.owner_uid, claim.spec) == (choice.claim.owner_uid, choice.claim.spec)
    return claim.uid == choice.claim.uid


def _is_older(claim: ResourceClaim, other: ResourceClaim) -> bool:
    return int(claim.resource_version) < int(other.resource_version)
