"""Pauses between the retries of a list or a watch."""

import asyncio
import math
import time
from contextlib import suppress

FIRST_PAUSE = 0.125
LONGEST_PAUSE = 2.0


class Backoff:
    """The first retry is at once. While faults follow in quick succession, the pause doubles."""

    def __init__(self) -> None:
        self.skip = asyncio.Event()
        """While it is set, there is no pause."""
        self._pause = 0.0
        self._paused_until = -math.inf

    async def wait(self, longest: float | None = None) -> None:
        if time.monotonic() > self._paused_until + LONGEST_PAUSE:
            self._pause = 0
        pause = min(self._pause, longest or LONGEST_PAUSE)
        self._pause = max(2 * pause, FIRST_PAUSE)
        with suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self.skip.wait()
        self._paused_until = time.monotonic()
