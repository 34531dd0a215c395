"""What stands in for the writer under `--dry-run`."""

import asyncio
import time

import structlog

from scheduler.controller.evictions.gate import EvictionGate
from scheduler.controller.evictions.preemptions import preemption_of
from scheduler.controller.loop import wait_fields
from scheduler.controller.monitoring.metrics import Metrics
from scheduler.engine.cycle.schedule_result import Placed, Unplaced

log = structlog.get_logger()


class DryRun:
    """Logs each decision. Pods stay assumed, so later decisions are those of a real run."""

    def __init__(self, metrics: Metrics, gate: EvictionGate, tasks: asyncio.TaskGroup) -> None:
        self._metrics, self._gate, self._tasks = metrics, gate, tasks

    def placed(self, placed: Placed, deciding: float) -> None:
        self._metrics.bound(placed, deciding, 0, time.time())
        fields = {"node": placed.node, "decision": placed.summary, **wait_fields(placed)}
        log.info("Would bind", pod=str(placed.pod), **fields)

    def unplaced(self, unplaced: Unplaced, deciding: float) -> None:
        self._metrics.unplaced(unplaced, deciding)
        pod = unplaced.pod
        fields = {"message": unplaced.message, **wait_fields(unplaced)}
        log.info("Would leave pending", pod=str(pod), **fields)
        for victim in unplaced.victims:
            self._tasks.create_task(self._gate.evict(preemption_of(victim, pod), lambda: True))
