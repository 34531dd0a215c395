"""What a cluster and all its what-ifs have in common."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from scheduler.advisor.branch import Branch
from scheduler.advisor.reading.files import Files
from scheduler.advisor.source import Reader, open_reader, validated
from scheduler.advisor.world import World, load_world
from scheduler.library.progress import Progress, silent
from scheduler.library.settings import Settings
from scheduler.model.overrides import Overrides

if TYPE_CHECKING:
    from scheduler.simulation.loaded import Loaded


@dataclass(frozen=True)
class Origin:
    files: Files
    """The files as they were read, not yet validated."""
    build: Callable[[Files], World]
    namespace: str | None
    overrides: Overrides
    is_live: bool
    progress: Progress = silent
    is_asked_once: bool = False
    """Only one question is asked, so nothing is kept or undone."""

    @cached_property
    def loaded(self) -> "Loaded":
        from scheduler.simulation.loaded import Loaded

        return Loaded(lambda: self.build(self.files.copy()))

    @contextmanager
    def world(self, settings: Settings | None = None) -> Iterator[Branch]:
        """A world that a question may change. With `settings`, it borrows their loaded engine."""
        if self.is_asked_once:
            yield Branch(self.build(self.files))
            return
        with self.loaded.lock:
            if settings is None:
                yield Branch(self.loaded.world)
                return
            settings.engine = settings.engine or self.loaded.engine(settings.configuration)
            with settings.engine.question() as question:
                yield question


def world_over(
    reader: Reader | None, namespace: str | None, overrides: Overrides
) -> Callable[[Files], World]:
    """Builds a world over `reader`, or else over a snapshot in the files. Opens no connection."""

    def build(files: Files) -> World:
        validated(files)
        if reader:
            files.set_default_namespace(namespace or reader.namespace)
        elif files.cluster_snapshot:
            with open_reader(files, namespace, None, None) as snapshot:
                return load_world(files, snapshot, namespace, overrides=overrides)
        return load_world(files, reader, namespace, overrides=overrides)

    return build


def world_of_command(
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    kinds: Iterable[str],
    overrides: Overrides,
) -> Callable[[Files], World]:
    """Builds a world that lays files without Nodes or a snapshot over the live cluster."""

    def build(files: Files) -> World:
        with open_reader(validated(files), namespace, kubeconfig, context) as reader:
            return load_world(files, reader, namespace, kinds, overrides)

    return build
