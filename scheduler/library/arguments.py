"""Checks and converts a script's arguments. Every mistake is an `InputError`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, Any, TypeAlias

from scheduler.documents.document import MAX_DEPTH
from scheduler.inputs.errors import InputError
from scheduler.inputs.reading.sources import Objects, Text, path_of, text_of
from scheduler.model.overrides import Overrides, parse_gates, parse_release

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "FilePath | Mapping[str, Any] | IO[str] | IO[bytes] | Iterable[Source]"


def texts_of(values: object, name: str) -> tuple[str, ...]:
    """Returns one string or several, as a tuple."""
    many = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(text_of(each, name) for each in many)


def sources_of(given: Iterable[object]) -> list[str | Objects | Text]:
    """Returns the sources to read. All dicts make one source, at the position of the first."""
    sources: list[str | Objects | Text] = []
    objects: list[object] = []
    for each in _flattened(given, 0):
        if isinstance(each, Mapping):
            sources += () if objects else [Objects(objects)]
            objects.append(each)
        elif each is None:
            # `yaml.safe_load_all` gives None for an empty document.
            continue
        elif hasattr(each, "read"):
            sources.append(_text_in(each.read, getattr(each, "name", None)))
        elif isinstance(each, str | os.PathLike):
            sources.append(path_of(each, "a source"))
        else:
            raise InputError(
                f"a source is a path, a dict, an open file or a list of those, "
                f"not {type(each).__name__}"
            )
    return sources


def _flattened(values: Iterable[object], depth: int) -> Iterator[object]:
    for each in values:
        is_one = isinstance(each, str | bytes | Mapping) or hasattr(each, "read")
        if isinstance(each, Iterable) and not is_one and depth < MAX_DEPTH:
            yield from _flattened(each, depth + 1)
        else:
            yield each


def _text_in(read: Callable[[], str | bytes], name: object) -> Text:
    name = name if isinstance(name, str) else "<text>"
    try:
        return Text(read(), name)
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read: {error}") from None


def overrides_of(version: str | None, gates: Mapping[str, bool] | None) -> Overrides:
    if not isinstance(gates, Mapping | None):
        raise InputError(f"feature_gates must be a dict, not {type(gates).__name__}")
    try:
        release = None if version is None else parse_release(text_of(version, "kubernetes_version"))
        return Overrides(release, parse_gates(f"{k}={v}" for k, v in (gates or {}).items()))
    except ValueError as error:
        raise InputError(str(error)) from None
