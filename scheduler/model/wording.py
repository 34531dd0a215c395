"""Small pieces of English that messages share, and the search for what a typo meant."""

import json
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

MOST_NAMED = 3

_LONGEST_VALUE = 80
_LONGEST_GUESSED = 100


def counted(count: int, noun: str) -> str:
    """Writes a count with its noun, as in `1 node` or `5,000 nodes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Iterable[str], most: int | None = MOST_NAMED) -> str:
    """Lists names as in `a, b, c and 4 more`. With `most=None`, it lists them all."""
    rest = iter(names)
    shown = ", ".join(islice(rest, most))
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden:,} more" if hidden else shown


def duration(seconds: float) -> str:
    """Writes a duration as in `90s`, `5m` or `3d`."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(int(seconds), 0)}s"


def quoted(value: object) -> str:
    """A value from a manifest as JSON writes it, cut short if it is long."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def closest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known word most like `word`, whatever their case, if any is like enough."""
    by_lower_case = {each.lower(): each for each in known}
    matches = get_close_matches(word[:_LONGEST_GUESSED].lower(), by_lower_case, 1, likeness)
    return by_lower_case[matches[0]] if matches else None


cached_closest = lru_cache(maxsize=1024)(closest)
"""Use this for a typo that many objects may repeat. The known words must be hashable."""
