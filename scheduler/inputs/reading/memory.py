"""Input that is not in a file: Python objects, and text from an open file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from scheduler.documents.document import Document, decode_text, number
from scheduler.inputs.errors import InputError
from scheduler.inputs.reading.cluster_info import without_logs
from scheduler.inputs.reading.sources import parse, require_within_limit

OBJECTS = "<objects>"


class Objects(NamedTuple):
    """Python objects that count as one file, in which an object's line is its position."""

    values: Sequence[object]
    name: str = OBJECTS

    def documents(self) -> Iterator[Document]:
        for position, value in enumerate(self.values, 1):
            yield _document(as_json(value, f"{self.name}:{position}"), position)


class Text(NamedTuple):
    content: str | bytes
    name: str

    def documents(self) -> Iterator[Document]:
        require_within_limit(len(self.content), self.name)
        text = self.content if isinstance(self.content, str) else decode_text(self.content)
        yield from parse(without_logs(text.removeprefix("\ufeff")), None)


def as_json(value: object, where: str) -> Any:
    """A copy, as it would be after being saved as JSON and read again."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=_plain), parse_float=number)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{where}: cannot be written as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    # PyYAML makes these of timestamps that have no quotes.
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    # A number out of numpy or pandas.
    if getattr(value, "shape", None) == ():
        return value.item()  # type: ignore[attr-defined]
    raise TypeError(f"it holds a {type(value).__name__}")


def _document(value: object, position: int) -> Document:
    return Document(value, lambda _: position)
