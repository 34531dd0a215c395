"""Following the release of the control plane, which may be upgraded under us."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog
from msgspec.structs import replace

from scheduler.controller.monitoring.metrics import Metrics
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.errors import ApiError, ClusterError
from scheduler.kube.resources import Object
from scheduler.model.features import Release
from scheduler.model.overrides import Overrides

log = structlog.get_logger()

CHECK_PERIOD = 10.0
RETRY_PAUSE = 1.0
# While API servers are upgraded one by one, a load balancer alternates between two releases. So a
# new release counts only when this many further answers agree.
CONFIRMATIONS = 8


class ReleaseFollower:
    """Gives the engine the features of the server's release.

    `read_version` must get `/version` on a new connection each time. `relist_pods` is called when
    the features change, since every pod must then be parsed again.
    """

    def __init__(
        self,
        read_version: Callable[[], Awaitable[Object]],
        scheduler: Scheduler,
        overrides: Overrides,
        relist_pods: Callable[[], None],
        metrics: Metrics,
    ) -> None:
        self._read_version = read_version
        self._scheduler = scheduler
        self._overrides = overrides
        self._relist_pods = relist_pods
        self._metrics = metrics
        self._found: Release | None = None
        self._warned: set[str] = set()

    async def start(self) -> None:
        """Call before the first pod is read."""
        while True:
            try:
                self._adopt(await self._ask())
                return
            except ClusterError as error:
                self._warn(f"Cannot read the API server's version, and trying again: {error}")
                await asyncio.sleep(RETRY_PAUSE)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(CHECK_PERIOD)
            with suppress(ClusterError):
                await self.check()

    async def check(self) -> None:
        found = await self._ask()
        if found is None or found == self._found:
            return
        for _ in range(CONFIRMATIONS):
            if await self._ask() != found:
                return
        before = self._scheduler.cluster.features
        self._adopt(found)
        if replace(before, release=found) != self._scheduler.cluster.features:
            self._relist_pods()

    async def _ask(self) -> Release | None:
        try:
            return self._overrides.release or Release.of_server(await self._read_version())
        except ApiError as error:
            if error.status in (403, 404):
                return None
            raise

    def _adopt(self, found: Release | None) -> None:
        self._found = found
        features = self._overrides.features(found)
        self._scheduler.set_features(features, time.time())
        self._metrics.release.info({"release": str(features.release)})
        log.info("Following Kubernetes", release=str(features.release), gates=self._overrides.gates)
        if found is None:
            self._warn("The API server does not tell its release: pass --kubernetes-version.")
        for warning in self._overrides.warnings(found):
            self._warn(warning)

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            log.warning(warning)
