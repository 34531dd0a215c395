"""The ways to get a cluster."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scheduler.inputs.cluster.connection import Reader
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import READ_KINDS
from scheduler.inputs.reading.files import Files, read_files
from scheduler.library import arguments
from scheduler.library.arguments import (
    Config,
    FilePath,
    Source,
    cluster_errors_as_input_errors,
    path_of,
    text_of,
)
from scheduler.library.cluster import Cluster
from scheduler.library.source import (
    ClusterSource,
    ProgressReporter,
    silent,
    world_of_command,
    world_over,
)
from scheduler.model.overrides import NO_OVERRIDES, Overrides
from scheduler.simulation.settings import Settings


def load(
    *sources: Source,
    namespace: str | None = None,
    config: Config | None = None,
    rules: Iterable[object] = (),
    kubernetes_version: str | None = None,
    feature_gates: Mapping[str, bool] | None = None,
) -> Cluster:
    """A cluster of files, folders, snapshots, dicts or open files. It contacts nothing."""
    namespace = None if namespace is None else text_of(namespace, "namespace")
    overrides = arguments.overrides_of(kubernetes_version, feature_gates)
    if not (given := arguments.sources_of(sources)):
        raise InputError("there is nothing to load: give paths or objects, or use connect()")
    settings = Settings(config, rules)
    files = read_files(given, namespace, past_templates=True)
    build = world_over(None, namespace, overrides)
    return Cluster(ClusterSource(files, build, namespace, overrides, is_live=False), settings)


def connect(
    kubeconfig: FilePath | None = None,
    context: str | None = None,
    *,
    namespace: str | None = None,
    config: Config | None = None,
    rules: Iterable[object] = (),
    kubernetes_version: str | None = None,
    feature_gates: Mapping[str, bool] | None = None,
) -> Cluster:
    """A live cluster as it is now. It is only read, and later changes are not followed."""
    path = None if kubeconfig is None else Path(path_of(kubeconfig, "kubeconfig"))
    context = None if context is None else text_of(context, "context")
    namespace = None if namespace is None else text_of(namespace, "namespace")
    overrides = arguments.overrides_of(kubernetes_version, feature_gates)
    settings = Settings(config, rules)
    build = world_of_command(namespace, path, context, READ_KINDS, overrides)
    source = ClusterSource(Files(), build, namespace, overrides, is_live=True)
    with cluster_errors_as_input_errors():
        _ = source.world
    return Cluster(source, settings)


def cluster_of(
    files: Files,
    reader: Reader | None,
    namespace: str | None,
    config: Path | None,
    overrides: Overrides = NO_OVERRIDES,
    progress: ProgressReporter = silent,
) -> Cluster:
    """A cluster over the caller's own reader. The first question reads the cluster."""
    build, is_live = world_over(reader, namespace, overrides), reader is not None
    return Cluster(
        ClusterSource(files, build, namespace, overrides, is_live, progress), Settings(config)
    )


def open_cluster(
    filenames: Sequence[str],
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    config: Path | None,
    overrides: Overrides,
    kinds: Iterable[str] = READ_KINDS,
    progress: ProgressReporter = silent,
    past_templates: bool = False,
    without: Sequence[str] = (),
) -> Cluster:
    """The cluster for a command. It lists only `kinds`, and its question checks `without`."""
    settings = Settings(config)
    files = read_files(filenames, namespace, past_templates=past_templates)
    build = world_of_command(namespace, kubeconfig, context, kinds, overrides)
    source = ClusterSource(files, build, namespace, overrides, not filenames, progress)
    return Cluster(source, settings, (), tuple(without))
