"""Small pieces of English that messages share."""

import json
from collections.abc import Iterable
from itertools import islice

_LONGEST_VALUE = 80


def counted(count: int, noun: str) -> str:
    """`1 node`, `5,000 nodes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Iterable[str], most: int | None = 3) -> str:
    """`a, b, c and 4 more`. With `most=None`, all the names."""
    rest = iter(names)
    shown = ", ".join(islice(rest, most))
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden:,} more" if hidden else shown


def duration(seconds: float) -> str:
    """`90s`, `5m`, `3d`."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(int(seconds), 0)}s"


def quoted(value: object) -> str:
    """A value from a manifest as JSON writes it, cut short if it is long."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
