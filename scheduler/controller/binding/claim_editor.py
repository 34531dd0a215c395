"""Changing one ResourceClaim at a time, through conflicts and lost replies."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeAlias
from weakref import WeakValueDictionary

from scheduler.kube.claim_writes import read_claim
from scheduler.kube.client import Client
from scheduler.kube.errors import ApiError, ClusterError, NoReplyError
from scheduler.kube.writes import WRITE_TIMEOUT
from scheduler.model.devices.claims import ResourceClaim

MAX_TRIES = 8
PAUSE = 0.5

Edit: TypeAlias = Callable[[ResourceClaim | None], Awaitable[ResourceClaim | None]]
"""An edit takes the last known claim, writes what is missing, and returns the new claim."""


class _ClaimLock:
    """Serializes the edits of one claim. It lives only while it is in use."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.latest: ResourceClaim | None = None
        """The last reply. Pods that share a claim would otherwise start from a stale version."""


class ClaimEditor:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._locks: WeakValueDictionary[tuple[str, str], _ClaimLock] = WeakValueDictionary()

    async def edit(self, claim: ResourceClaim, edit: Edit) -> ResourceClaim | None:
        """Once this returns or raises, none of the edit's requests can still take effect."""
        shared = self._locks.setdefault((claim.namespace, claim.name), _ClaimLock())
        async with shared.lock:
            known = shared.latest or (claim if claim.resource_version else None)
            shared.latest = None
            shared.latest = await self._edit_with_retries(claim, known, edit)
            return shared.latest

    async def _edit_with_retries(
        self, claim: ResourceClaim, known: ResourceClaim | None, edit: Edit
    ) -> ResourceClaim | None:
        tries, in_doubt_until = 0, 0.0
        try:
            while True:
                tries += 1
                try:
                    if tries > 1:
                        known = await read_claim(self._client, claim)
                    result = await edit(known)
                except ClusterError as error:
                    if is_in_doubt := _is_in_doubt(error):
                        in_doubt_until = time.monotonic() + WRITE_TIMEOUT
                    is_stale = error.status in (404, 409)
                    if tries == MAX_TRIES or not (is_in_doubt or is_stale):
                        raise
                    await asyncio.sleep(PAUSE if is_in_doubt else 0)
                else:
                    # The claim has changed since, so the unanswered request cannot change it.
                    in_doubt_until = 0
                    return result
        except Exception:
            await asyncio.sleep(max(0, in_doubt_until - time.monotonic()))
            raise


def _is_in_doubt(error: ClusterError) -> bool:
    if isinstance(error, ApiError):
        return error.status == 408 or error.status >= 500
    return isinstance(error, NoReplyError) and error.sent
