"""What the reports of all questions have in common.

A report is the whole answer to one question. It is frozen and holds no engine, so it stays true
when the cluster changes. Text, JSON, the library and the page only format it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec import Struct

from scheduler.inputs.errors import FailureNote
from scheduler.kube.resources import Object

if TYPE_CHECKING:
    from scheduler.inputs.cluster.objects import World

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)


class Verdict(NamedTuple):
    ok: bool
    headline: str
    """The answer in a sentence or two."""

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1


class InputNotes(NamedTuple):
    """What a report says about its input, as opposed to the question."""

    notes: Sequence[str] = ()
    """A command prints these on standard error."""
    footer: Sequence[str] = ()
    """The last lines of the text."""
    beside_json: Sequence[str] = ()
    """The lines of the footer that a command prints on standard error when its output is JSON."""

    @classmethod
    def of(cls, world: "World") -> "InputNotes":
        offline, files = [*filter(None, [world.offline_note])], world.files
        footer = [*offline, files.summary()] if files.skipped or files.manifests else offline
        return cls([*dict.fromkeys(world.notes)], footer, footer if files.skipped else offline)


class Report(Struct, frozen=True, kw_only=True):
    input: InputNotes = InputNotes()

    @property
    def verdict(self) -> Verdict:
        """The question's own verdict, under the rules that hold for every question."""
        ok, headline = self._judge()
        has_failure = any(isinstance(note, FailureNote) for note in self.input.notes)
        return Verdict(ok and not has_failure, headline)

    def _judge(self) -> Verdict:
        raise NotImplementedError

    def to_json(self) -> Object:
        raise NotImplementedError


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """The items by key. Groups and their items keep the order in which they came."""
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
