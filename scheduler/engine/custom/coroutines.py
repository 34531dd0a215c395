"""A rule's async steps. Each has an event loop of its own, and a time limit."""

import asyncio
import selectors
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from scheduler.engine.custom.faults import StepError, require_finished
from scheduler.engine.custom.steps import mistakes_in_periods
from scheduler.model.pod import Pod

if TYPE_CHECKING:
    from scheduler.engine.custom.plugin import CustomPlugin


TIMEOUT = 10.0
# A decision waits this long for `refresh` to reach an `await`, and then goes on beside it.
PATIENCE = 0.1


class Coroutines:
    def __init__(self, custom: "CustomPlugin") -> None:
        self.refreshes = 0
        self.period = TIMEOUT
        """The rule's `refresh_seconds`, when it was last read."""
        self._custom = custom
        self._loops: dict[str, OwnLoop] = {}
        self._is_blocked = self._may_have_news = False

    async def refresh(self) -> bool:
        """Whether the rule's data may have changed. One that failed may have got half way."""
        self.refreshes += 1
        custom, lacked = self._custom, self._custom.lacks_refresh
        try:
            has_news = await self._call("refresh", self._read_periods())
        except StepError as fault:
            self._may_have_news = True
            if lacked:
                custom.lacks_refresh = f"{custom.name} has no data, as its refresh failed: {fault}"
            return False
        custom.lacks_refresh = None
        has_news, self._may_have_news = has_news or self._may_have_news, False
        return has_news

    def _read_periods(self) -> float:
        """Returns the time limit. A rule may change both as it runs, so each read is checked."""
        plugin: Any = self._custom.instance
        try:
            for mistake in mistakes_in_periods(plugin):
                raise ValueError(mistake)
            self.period = float(plugin.refresh_seconds)
            return float(getattr(plugin, "refresh_timeout_seconds", TIMEOUT))
        except BaseException as error:
            raise self._custom.failed("refresh", error, time.perf_counter()) from error

    def refresh_and_close(self) -> None:
        """Refreshes once from synchronous code, whose thread may already be running a loop."""
        with closing(self), closing(OwnLoop(self._custom.name)) as loop:
            loop.submit(self.refresh()).result()

    def pause_refresh(self) -> Callable[[], None] | None:
        """Pauses `refresh` at an `await`, so that no step sees its work half done.

        Returns the function that resumes it, or None if it was not paused.
        """
        if (loop := self._loops.get("refresh")) is None:
            return None
        was_blocked = self._is_blocked
        self._is_blocked = not loop.busy.acquire(timeout=0 if was_blocked else PATIENCE)
        if self._is_blocked and not was_blocked:
            self._custom.monitor.blocks(self._custom)
        return None if self._is_blocked else loop.busy.release

    async def post_bind(self, pod: Pod, node: str) -> None:
        with suppress(StepError):
            await self._call("post_bind", TIMEOUT, pod, node)

    def close(self) -> None:
        """Ends the threads. They start again if they are needed."""
        while self._loops:
            self._loops.popitem()[1].close()

    async def _call(self, step: str, seconds: float, *arguments: object) -> bool:
        custom, started = self._custom, time.perf_counter()
        overdue = TimeoutError(f"it took more than {seconds:g} s")

        async def guarded() -> bool | BaseException:
            # Calls that were given up while the thread was blocked are not made up for.
            if time.perf_counter() > started + seconds:
                return overdue
            try:
                returned = await custom.steps[step](*arguments)
                require_finished(step, returned)
                return bool(returned)
            except BaseException as error:
                return error

        if step not in self._loops:
            self._loops[step] = OwnLoop(f"{custom.name}.{step}")
        if custom.tracker:
            custom.tracker.settle()
        try:
            async with asyncio.timeout(seconds):
                result = await asyncio.wrap_future(self._loops[step].submit(guarded()))
        except TimeoutError:
            result = overdue
        except asyncio.CancelledError as error:
            # A step that cancels its own task must not end the task that waits for it.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            result = error
        if isinstance(result, BaseException):
            raise custom.failed(step, result, started)
        custom.monitor.ran(custom, step, time.perf_counter() - started, None)
        return result


T = TypeVar("T")


class OwnLoop:
    def __init__(self, name: str) -> None:
        self.busy = threading.Lock()
        """Held by the thread except while it waits for I/O. Whoever takes it keeps it waiting."""
        self._is_closed = False
        self._loop = asyncio.SelectorEventLoop(_Selector(self.busy))
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        """Cancels what is left, without waiting for it."""
        self._loop.call_soon_threadsafe(self._stop)

    def _stop(self) -> None:
        self._is_closed = True
        self._loop.stop()

    def _run(self) -> None:
        with self.busy, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            # A task of the rule's can stop the loop, or raise one of these through it.
            while not self._is_closed:
                with suppress(SystemExit, KeyboardInterrupt):
                    runner.get_loop().run_forever()


class _Selector(selectors.DefaultSelector):
    def __init__(self, busy: threading.Lock) -> None:
        super().__init__()
        self._busy = busy

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self._busy.release()
        try:
            return super().select(timeout)
        finally:
            self._busy.acquire()
