"""The one thread that uses the engine, and the answers that it has worked out."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

T = TypeVar("T")
OnProgress = Callable[[int, int], None]
"""Takes the number of pods that have been decided, and the total."""
Work = Callable[[OnProgress], Any]

# These times are in seconds.
PATIENCE = 0.6
"""A request waits this long. It is then told that the work goes on, and the page asks again."""
UNWANTED_AFTER = 2.0
QUICK = 1.0
"""A quicker answer is renewed at every change. A slower one waits three times what it took."""
SLOW = 10.0
"""A slower answer is renewed only on request."""

_REMEMBERED = 8


class Worker:
    """A thread that runs jobs in order. Unlike an executor's, it lets the process end."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        Thread(target=self._work, name="engine", daemon=True).start()

    def submit(self, job: Callable[[], T]) -> asyncio.Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return asyncio.wrap_future(future)

    def _work(self) -> None:
        while True:
            job, future = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)


class UnwantedError(Exception):
    """The user has left the view that asked, so the work is abandoned."""


class Answer(NamedTuple):
    value: Any = None
    """This is the latest answer, or None until there is one."""
    working: tuple[int, int] | None = None
    """This holds the progress of the work on a newer answer."""
    as_of: float | None = None
    """This says when the work on this answer began, if the cluster has changed since."""


@dataclass
class _Question:
    value: Any = None
    revision: int = -1
    begun_at: float = 0
    due_at: float = 0
    wanted_at: float = 0
    progress: tuple[int, int] = (0, 0)
    work: asyncio.Future[None] | None = None


class Answers:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._questions: LRUCache[Hashable, _Question] = LRUCache(_REMEMBERED)

    async def get(
        self, key: Hashable, revision: int, prepare: Callable[[], Work], again: bool = False
    ) -> Answer:
        """`prepare` is called here, and only if there is work to do for the other thread."""
        question = self._questions.setdefault(key, _Question())
        question.wanted_at = time.monotonic()
        is_due = question.revision < revision and (again or time.monotonic() >= question.due_at)
        if is_due and not question.work:
            question.progress, compute_or_restart = (0, 0), prepare()
            question.work = self._worker.submit(
                lambda: _renew(question, revision, compute_or_restart)
            )
            question.work.add_done_callback(lambda _: setattr(question, "work", None))
        if work := question.work:
            await asyncio.wait([work], timeout=PATIENCE)
            if work.done():
                work.result()
        is_current = question.revision >= revision
        is_coming = question.work or (not is_current and time.monotonic() >= question.due_at)
        return Answer(
            question.value,
            question.progress if is_coming else None,
            None if is_current or not question.due_at else question.begun_at,
        )


def _renew(question: _Question, revision: int, compute_or_restart: Work) -> None:
    def report(done: int, total: int) -> None:
        if time.monotonic() > question.wanted_at + UNWANTED_AFTER:
            raise UnwantedError
        question.progress = done, total

    begun_at, started = time.time(), time.monotonic()
    try:
        report(0, 0)
        question.value = compute_or_restart(report)
    except UnwantedError:
        return
    took = time.monotonic() - started
    rest = float("inf") if took > SLOW else 3 * took
    question.due_at = time.monotonic() + rest if took > QUICK else 0
    question.revision, question.begun_at = revision, begun_at
