"""Collects the mistakes in a file and the notes on it, so that all are reported together."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from scheduler.documents.document import FieldPath
from scheduler.model.wording import closest

_MOST_MISTAKES = 100


class ConfigurationError(Exception):
    """Every mistake in the file, one a line."""


class Findings(Struct):
    file: str
    line_of: Callable[[FieldPath], int] = lambda _: 1
    mistakes: dict[FieldPath, str] = {}
    notes: list[str] = []

    def refuse(self, path: FieldPath, why: str) -> None:
        # What follows from a mistake in the same field, or around it, is not another mistake.
        if not any(path[:length] in self.mistakes for length in range(len(path) + 1)):
            self.mistakes[path] = why
        if len(self.mistakes) >= _MOST_MISTAKES:
            raise ConfigurationError(f"{self}\n{self.file}: stopped at {_MOST_MISTAKES} mistakes")

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise ConfigurationError(str(self))

    def __str__(self) -> str:
        return "\n".join(
            _printable(f"{self.file}:{self.line_of(path)}: {_dotted(path)}: {self.mistakes[path]}")
            for path in sorted(self.mistakes, key=self.line_of)
        )


class Field(Struct, frozen=True):
    """A place in the file. `at / "profiles" / 0` is a place inside it."""

    findings: Findings
    path: FieldPath = ()

    def __truediv__(self, step: str | int) -> "Field":
        return Field(self.findings, (*self.path, step))

    def refuse(self, why: str) -> None:
        self.findings.refuse(self.path, why)

    def ignore(self, why: str) -> None:
        self.findings.notes.append(_printable(f"{_dotted(self.path)} has no effect: {why}"))


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no known word is close."""
    meant = closest(word.strip(), known, 0.8)
    return f" (is it {meant}?)" if meant else ""


def _dotted(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in path)
    return "".join(steps).removeprefix(".") or "the document"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:1000])
