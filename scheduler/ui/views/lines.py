"""Shortens messages, since they quote what users wrote."""

from collections.abc import Iterable

from scheduler.advice.layout import printable

_LONGEST = 1200


def clipped(text: str) -> str:
    return printable(text[:_LONGEST]) + ("…" if len(text) > _LONGEST else "")


def some_lines(lines: Iterable[str | None], most: int = 20) -> list[str]:
    distinct = [*dict.fromkeys(filter(None, lines))]
    shown, hidden = [*map(clipped, distinct[:most])], len(distinct[most:])
    return [*shown, f"and {hidden:,} more"] if hidden else shown
