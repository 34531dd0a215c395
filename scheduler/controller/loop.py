"""The scheduling loop: short bursts of decisions, while the cache is current and a slot is free."""

import asyncio
import time
from typing import Protocol

import structlog

from scheduler.controller.concurrency import Freshness, Slots
from scheduler.controller.monitoring.metrics import Metrics
from scheduler.engine.cycle.schedule_result import GIVES_WAY, Placed, ScheduleResult, Unplaced
from scheduler.engine.scheduler import Scheduler
from scheduler.kube.events import EventRecorder

log = structlog.get_logger()

# Decisions are made in bursts, which keeps the columns in the processor's cache and sends many
# Bindings in one pass of the event loop. Events and probes wait meanwhile, so a burst also has a
# time limit. That limit is generous, because small bursts cost the API server more.
BURST_ATTEMPTS = 32
BURST_SECONDS = 0.1
# kopf reads one event in each pass of the event loop. While a pod is on its way through kopf, it
# gets up to this many passes for each turn of the engine, or the decisions would starve it.
PASSES_FOR_KOPF = 32


class ResultHandler(Protocol):
    """Takes each decision, with the seconds that it took."""

    def placed(self, placed: Placed, deciding: float) -> None: ...
    def unplaced(self, unplaced: Unplaced, deciding: float) -> None: ...


class WatchedCache(Freshness, Protocol):
    @property
    def has_backlog(self) -> bool: ...


def wait_fields(result: ScheduleResult) -> dict[str, object]:
    """What a pod's log line says of its wait for another scheduler, if it had one."""
    wait = result.gave_way
    return {"gave_way_to": wait.to, "gave_way_seconds": round(wait.seconds, 3)} if wait else {}


async def schedule_forever(
    scheduler: Scheduler,
    handler: ResultHandler,
    *,
    cache: WatchedCache,
    slots: Slots,
    wake: asyncio.Event,
    recorder: EventRecorder,
    metrics: Metrics,
) -> None:
    while True:
        for _ in range(PASSES_FOR_KOPF):
            if not cache.has_backlog:
                break
            await asyncio.sleep(0)
        await slots.wait_for_room()
        if not cache.current:
            recorder.resume()
            await cache.wait_until_current()
            continue
        events_wait = cache.has_backlog
        results = _decide(scheduler, handler, metrics, events_wait)
        if results is None:
            recorder.resume()
            await _sleep(wake, until=scheduler.next_wakeup(events_wait))
            continue
        if results:
            recorder.hold()
        await asyncio.sleep(0)


def _decide(
    scheduler: Scheduler, handler: ResultHandler, metrics: Metrics, events_wait: bool
) -> int | None:
    """Runs one burst. Returns the number of results, or None if no pod was ready."""
    count, burst_ends = 0, time.perf_counter() + BURST_SECONDS
    for turn in range(1 if events_wait else BURST_ATTEMPTS):
        started = time.perf_counter()
        if turn and (started > burst_ends or count >= BURST_ATTEMPTS):
            break
        results = scheduler.take_turn(time.time(), time.perf_counter, events_wait)
        if results is None:
            return count if turn else None
        if not results:
            continue
        deciding = time.perf_counter() - started + results[0].earlier_seconds
        if not results[0].is_continuation:
            metrics.algorithm_duration.observe(deciding)
        for result in results:
            if isinstance(result, Placed):
                handler.placed(result, deciding)
            elif result.reason == GIVES_WAY:
                log.debug("Giving way", pod=str(result.pod), message=result.message)
            else:
                handler.unplaced(result, deciding)
        count += len(results)
    return count


async def _sleep(wake: asyncio.Event, until: float | None) -> None:
    wake.clear()
    if until is None:
        await wake.wait()
        return
    timer = asyncio.get_running_loop().call_later(max(until - time.time(), 0.001), wake.set)
    try:
        await wake.wait()
    finally:
        timer.cancel()
