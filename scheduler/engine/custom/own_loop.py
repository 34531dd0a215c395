"""An event loop in a thread, where a rule's coroutine can block nobody else."""

import asyncio
import selectors
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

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
