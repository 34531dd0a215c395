"""Work that can be paused between its steps, so that other pods and events get their turn.

Write long work as a generator that yields between steps of at most a few milliseconds. At a `yield`
the cache may change in any way, and the work may be abandoned. So remember nodes by name and not by
row, and leave nothing half done.

A plugin cannot yield, since it answers for the cluster at one moment. It hands its long work to
`compute_or_restart` instead. That work leaves its result in a cache where the plugin will look for
it, and the whole decision then starts again.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")

Pausable: TypeAlias = Generator[None, None, T]

# Events can undo the work as fast as it is done. After this many restarts, it is not paused.
MOST_RESTARTS = 200

# Inside `uninterrupted`, this holds the list that collects the work which caused a restart.
_unfinished: ContextVar[list[Pausable[object]] | None] = ContextVar("unfinished", default=None)


class Restart(BaseException):
    """Ends a step so that it can start again. It is no Exception, so fault handlers let it pass."""


def finish(work: Pausable[T]) -> T:
    """Runs the work to its end, without a pause."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


def abandon_if(is_moot: Callable[[], bool], work: Pausable[T]) -> Pausable[T | None]:
    """Runs the work, but drops it and returns None if `is_moot` holds after a pause."""
    with closing(work):
        while True:
            try:
                next(work)
            except StopIteration as end:
                result: T = end.value
                return result
            yield
            if is_moot():
                return None


def compute_or_restart(work: Pausable[object]) -> None:
    """Returns once the work is done. Under `uninterrupted`, work that yields restarts the step."""
    if (unfinished := _unfinished.get()) is None:
        finish(work)
        return
    if unfinished:
        raise Restart
    for _ in work:
        unfinished.append(work)
        raise Restart


def uninterrupted(step: Callable[[], T]) -> Pausable[T]:
    """Repeats a step that has no side effects until it runs without a pause.

    A bare `except` in a user's plugin can catch the Restart. Whatever that run then answers or
    raises is dropped too.
    """
    for _ in range(MOST_RESTARTS):
        unfinished: list[Pausable[object]] = []
        token = _unfinished.set(unfinished)
        try:
            result = step()
            if not unfinished:
                return result
        except (Restart, Exception):
            if not unfinished:
                raise
        finally:
            _unfinished.reset(token)
        yield
        yield from unfinished[0]
    return step()
