"""What each view of the page is sent. All of it is bounded, however large the cluster."""

from collections.abc import Iterable

from scheduler.advice.report import printable

_LONGEST = 1200


def clipped(text: str) -> str:
    return printable(text[:_LONGEST]) + ("…" if len(text) > _LONGEST else "")


def some_lines(lines: Iterable[str | None], most: int = 20) -> list[str]:
    distinct = [*dict.fromkeys(filter(None, lines))]
    shown, hidden = [*map(clipped, distinct[:most])], len(distinct[most:])
    return [*shown, f"and {hidden:,} more"] if hidden else shown
