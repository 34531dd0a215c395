"""A limit on the rate of requests."""

import asyncio
import time


class Throttle:
    """A token bucket that serves its callers in order."""

    def __init__(self, qps: float, burst: int) -> None:
        self._qps = qps
        self._burst = max(burst, 1)
        self._tokens = float(self._burst)
        self._updated = time.monotonic()

    def reserve(self, now: float) -> float:
        """Take a token, and return how long to wait before using it."""
        self._tokens = min(self._burst, self._tokens + (now - self._updated) * self._qps) - 1
        self._updated = now
        return max(0.0, -self._tokens / self._qps)

    def give_back(self) -> None:
        """Returns a token that was taken and not used."""
        self._tokens += 1

    async def wait(self) -> None:
        if delay := self.reserve(time.monotonic()):
            await asyncio.sleep(delay)
