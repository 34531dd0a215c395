"""Spelling suggestions for names, label keys and label values that match nothing."""

from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher, get_close_matches

from scheduler.model.wire import Labels

_LONGEST = 320
# amd64 is no misspelling of arm64.
_EXACT_KEYS = {"kubernetes.io/arch": {"x86_64": "amd64", "x64": "amd64", "aarch64": "arm64"}}


def nearest(word: str, known: Iterable[str], likeness: float = 0.65) -> list[str]:
    """The known words that tie for most like `word`, ignoring case, if any is like enough."""
    by_lower_case = {each.lower(): each for each in sorted(known) if each != word}
    word = word[:_LONGEST].lower()
    close = get_close_matches(word, by_lower_case, 3, likeness)
    ratios = {each: SequenceMatcher(None, each, word).ratio() for each in close}
    return sorted(by_lower_case[each] for each in close if ratios[each] == max(ratios.values()))


def nearest_keys(key: str, known: Collection[str]) -> list[str]:
    """The nearest label keys by the name after the prefix, since a shared prefix says little."""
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
        """The labels that may have been meant, if this one is absent. A None value means any."""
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
