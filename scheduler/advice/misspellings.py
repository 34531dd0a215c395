"""Spelling suggestions for names, labels and schedulerNames that match nothing."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from scheduler.model.pod import DEFAULT_SCHEDULER
from scheduler.model.wire import Labels

_LONGEST = 320
# amd64 is no misspelling of arm64.
_EXACT_KEYS = {"kubernetes.io/arch": {"x86_64": "amd64", "x64": "amd64", "aarch64": "arm64"}}

_COMMON_SCHEDULERS = (DEFAULT_SCHEDULER, "py-scheduler", "volcano", "yunikorn")
_TAKEN_FOR_THE_DEFAULT = ("default", "kube-scheduler")
_SUFFIX = "-scheduler"
_LONGEST_SCHEDULER = 100


def nearest(word: str, known: Iterable[str], likeness: float = 0.65) -> list[str]:
    """Returns the known words that tie for most like `word`, if any is like enough."""
    by_lower_case = {each.lower(): each for each in sorted(known) if each != word}
    word = word[:_LONGEST].lower()
    close = get_close_matches(word, by_lower_case, 3, likeness)
    ratios = {each: SequenceMatcher(None, each, word).ratio() for each in close}
    return sorted(by_lower_case[each] for each in close if ratios[each] == max(ratios.values()))


def nearest_keys(key: str, known: Collection[str]) -> list[str]:
    """Compares label keys by the name after the prefix, since a shared prefix says little."""
    names = {each: each.rpartition("/")[2] for each in known if each != key}
    name = key.rpartition("/")[2]
    meant = [name] if name in names.values() else nearest(name, names.values(), 0.75)
    return nearest(key, (each for each in names if names[each] in meant), 0)


class LabelIndex:
    """The labels that some nodes or pods have."""

    def __init__(self, labelled: Iterable[Labels]) -> None:
        values: dict[str, set[str]] = {}
        for labels in labelled:
            for key, value in labels.items():
                values.setdefault(key, set()).add(value)
        self.values: Mapping[str, Collection[str]] = values

    def instead_of(self, key: str, value: str | None) -> list[tuple[str, str | None]]:
        """Returns the labels that may have been meant by an absent one. None is any value."""
        own = self.values.get(key, ())
        if own and (value is None or value in own):
            return []
        if value is None:
            return [(each, None) for each in nearest_keys(key, self.values)]
        having = [each for each, values in self.values.items() if value in values]
        keys = nearest_keys(key, having) or ([] if own else nearest(key, having, 0.6))
        if keys:
            return [(each, value) for each in keys]
        if key in _EXACT_KEYS:
            spelt = _EXACT_KEYS[key].get(value.lower(), value.lower())
            return [(key, spelt)] if spelt in own else []
        return [(key, each) for each in nearest(value, own)]


@lru_cache(maxsize=256)
def meant_scheduler(name: str, known: frozenset[str]) -> str | None:
    """Returns what a misspelt name means. `my-scheduler` and `py-scheduler-2` are sound."""
    if name in known or name in _COMMON_SCHEDULERS:
        return None
    if name.lower() in _TAKEN_FOR_THE_DEFAULT:
        return DEFAULT_SCHEDULER
    likeness, meant = max(
        (_likeness(name[:_LONGEST_SCHEDULER], each), each) for each in (*known, *_COMMON_SCHEDULERS)
    )
    return meant if likeness >= 0.8 else None


def _likeness(name: str, known: str) -> float:
    if name.startswith(f"{known}-") and name != f"{known}{_SUFFIX}":
        return 0
    one, other = (re.sub(r"[^a-z0-9]", "", each.lower()) for each in (name, known))
    # Nearly every name ends in "scheduler", so also compare the names without that ending.
    stems = [re.sub(r"s[a-z]{0,3}[edu][a-z]{0,3}l[a-z]{0,4}$", "", each) for each in (one, other)]
    if sorted(stems[0]) == sorted(stems[1]):
        return 1
    return min(SequenceMatcher(None, *pair).ratio() for pair in (stems, (one, other)))
