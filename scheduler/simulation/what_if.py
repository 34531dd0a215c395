"""Where a cluster comes from. All of its what-ifs share this."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from scheduler.inputs.cluster.connection import Reader, open_reader
from scheduler.inputs.cluster.objects import ClusterObjects, load_objects
from scheduler.inputs.reading.files import Files
from scheduler.inputs.reading.invalid_objects import validated
from scheduler.model.overrides import Overrides

if TYPE_CHECKING:
    from scheduler.simulation.loaded import LoadedCluster

Steps = AbstractContextManager[Callable[[], None]]
"""Gives the function to call after each step. That may raise, to abandon the question."""


class ProgressReporter(Protocol):
    """How a long question reports its progress."""

    def __call__(self, label: str, total: int | None, worth_a_bar: int = ...) -> Steps: ...


def silent(label: str, total: int | None, worth_a_bar: int = 0) -> Steps:
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class ClusterSource:
    files: Files
    """The files as they were read, not yet validated."""
    build: Callable[[Files], ClusterObjects]
    namespace: str | None
    overrides: Overrides
    is_live: bool
    progress: ProgressReporter = silent

    @cached_property
    def objects(self) -> ClusterObjects:
        """The first use reads the cluster. Change only a `Branch` of it."""
        return self.build(self.files.copy())

    @cached_property
    def loaded(self) -> "LoadedCluster":
        # Lint needs no engine, and starts sooner without importing one.
        from scheduler.simulation.loaded import LoadedCluster

        return LoadedCluster(lambda: self.objects)


def world_over(
    reader: Reader | None, namespace: str | None, overrides: Overrides
) -> Callable[[Files], ClusterObjects]:
    """Loads objects over `reader`, or else over a snapshot in the files. Opens no connection."""

    def build(files: Files) -> ClusterObjects:
        validated(files)
        if reader:
            files.set_default_namespace(namespace or reader.namespace)
        elif files.cluster_snapshot:
            with open_reader(files, namespace, None, None) as snapshot:
                return load_objects(files, snapshot, namespace, overrides=overrides)
        return load_objects(files, reader, namespace, overrides=overrides)

    return build


def world_of_command(
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    kinds: Iterable[str],
    overrides: Overrides,
) -> Callable[[Files], ClusterObjects]:
    """Lays files without Nodes or a snapshot over the live cluster."""

    def build(files: Files) -> ClusterObjects:
        with open_reader(validated(files), namespace, kubeconfig, context) as reader:
            return load_objects(files, reader, namespace, kinds, overrides)

    return build
