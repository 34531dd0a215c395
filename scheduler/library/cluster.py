"""The public `Cluster`. Each question imports its own code, to keep start-up short."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from scheduler.inputs.cluster.connection import Reader
from scheduler.inputs.errors import InputError
from scheduler.inputs.manifest import READ_KINDS
from scheduler.inputs.reading.files import Files, read_files
from scheduler.inputs.reading.invalid_objects import validated
from scheduler.library import arguments
from scheduler.library.arguments import (
    Config,
    FilePath,
    Source,
    cluster_errors_as_input_errors,
    path_of,
    sources_of,
    text_of,
    texts_of,
)
from scheduler.library.results import Capacity, Drift, Explanation, Lint, Pending, Plan
from scheduler.model.overrides import NO_OVERRIDES, Overrides
from scheduler.simulation.settings import Settings
from scheduler.simulation.what_if import (
    ClusterSource,
    ProgressReporter,
    silent,
    world_of_command,
    world_over,
)

if TYPE_CHECKING:
    from scheduler.advice.plan.report import Detail
    from scheduler.simulation.loaded import LoadedCluster, WhatIfSession


@dataclass(frozen=True, repr=False, eq=False)
class Cluster:
    """An immutable cluster. A what-if gives a new one, which shares all that is loaded.

    Get one from `load` or `connect`. Every method may raise `InputError`.
    """

    _source: ClusterSource
    _settings: Settings
    _applied: tuple[Files, ...] = ()
    _without: tuple[str, ...] = ()

    # What-ifs.

    def apply(self, *sources: Source) -> "Cluster":
        """This cluster with these manifests laid over it, as `kubectl apply` would."""
        files = read_files(sources_of(sources), self._source.namespace, past_templates=True)
        if files.snapshot:
            raise InputError(f"{files.snapshot.file} is a snapshot: load it, and apply the rest")
        return replace(self, _applied=(*self._applied, files))

    def without(self, *nodes: str | Iterable[str]) -> "Cluster":
        """This cluster without these nodes. Each name or label selector must match a node."""
        from scheduler.inputs.cluster.missing_kinds import require_whole_view
        from scheduler.simulation.node_selection import select_nodes

        wanted = [text for each in nodes for text in texts_of(each, "a node")]
        with self._session_with_all_nodes() as session:
            require_whole_view(session.objects, with_volumes=False)
            names = select_nodes([*self._without, *wanted], session.simulate().cluster.nodes)
        return replace(self, _without=tuple(names))

    def with_config(
        self, config: Config | None = None, *, rules: Iterable[object] = ()
    ) -> "Cluster":
        """This cluster with another configuration and other rules, in place of its own."""
        return replace(self, _settings=Settings(config, rules))

    # Questions.

    def explain(self, pod: str, *, nodes: Iterable[str] = ()) -> Explanation:
        """Why a pod goes, or cannot go, to each node. The text says all about `nodes`."""
        from scheduler.advice.explain.explainer import explain_pod
        from scheduler.advice.explain.lookup import split_name
        from scheduler.advice.explain.nodes import write_explanation

        namespace, name = split_name(text_of(pod, "pod"), self._source.namespace)
        names = texts_of(nodes, "a node")
        with self._session() as session:
            report = explain_pod(name, namespace, session, names)
        return Explanation(report, write_explanation)

    def plan(
        self,
        *,
        rollout: bool = False,
        add_nodes: "Source | None" = None,
        without_each: str | None = None,
        compare_config: Config | None = None,
    ) -> Plan:
        """Where every unplaced pod and replica would go. The keywords are the command's flags."""
        from scheduler.advice.plan.report import Detail

        return self._plan(Detail(), rollout, add_nodes, without_each, compare_config)

    def pending(self) -> Pending:
        """The Pending pods by cause, each with the best fix."""
        from scheduler.advice.pending.finder import find_pending
        from scheduler.advice.pending.report import write_pending

        with self._session() as session:
            report = find_pending(session, self._source.namespace)
        return Pending(report, write_pending)

    def capacity(self, workload: str) -> Capacity:
        """How many more replicas fit, where, and what runs out first."""
        from scheduler.advice.arguments import find_workload
        from scheduler.advice.capacity import find_capacity, write_capacity

        with self._session() as session:
            name = text_of(workload, "workload")
            manifest = find_workload(name, self._source.namespace, session.objects)
            with self._source.progress("Placing", None) as advance:
                report = find_capacity(session, manifest, advance)
        return Capacity(report, write_capacity)

    def lint(
        self,
        *,
        ignore: Iterable[str] = (),
        fail_on: Literal["error", "warning", "info", "never"] = "error",
    ) -> Lint:
        """The scheduling rules that cannot mean what they seem to. Invalid fields are findings."""
        from scheduler.advice.lint.report import write_lint
        from scheduler.library.linting import lint

        ignore, names = texts_of(ignore, "a rule to ignore"), self._settings.scheduler_names
        with cluster_errors_as_input_errors():
            report = lint(self._source, self._applied, self._without, names, ignore, fail_on)
        return Lint(report, write_lint)

    def drift(self) -> Drift:
        """The running pods whose required rules no longer hold."""
        from scheduler.advice.drift import find_drift, write_drift

        with self._session() as session:
            report = find_drift(session, self._source.namespace)
        return Drift(report, write_drift)

    def __repr__(self) -> str:
        what_ifs = len(self._applied) + bool(self._without)
        source = (
            "a live cluster" if self._source.is_live else f"{len(self._source.files):,} objects"
        )
        return f"<Cluster of {source}{', with what-ifs' if what_ifs else ''}>"

    def _plan(
        self,
        detail: "Detail | None",
        rollout: bool = False,
        add_nodes: "Source | None" = None,
        without_each: str | None = None,
        compare_config: Config | None = None,
    ) -> Plan:
        from scheduler.advice.plan.more_nodes import read_node
        from scheduler.advice.plan.question import Planning

        if sum(each is not None for each in (add_nodes, without_each, compare_config)) > 1:
            raise InputError("give only one of add_nodes, without_each and compare_config")
        if rollout and without_each is not None:
            raise InputError("rollout does not go with without_each: use it with without()")
        other = None if compare_config is None else Settings(compare_config)
        template = None if add_nodes is None else read_node(sources_of([add_nodes]))
        rollouts_in = (self._source.namespace or "") if rollout else None
        with self._session_with_all_nodes() as session:
            plans = Planning(session, self._without, rollouts_in, self._source.progress)
            if template:
                return plans.with_more_nodes(template, detail)
            if without_each is not None:
                return plans.without_each(text_of(without_each, "without_each"))
            if other:
                return plans.compared_with(other)
            return plans.plain(detail)

    @contextmanager
    def _session(self) -> Iterator["WhatIfSession"]:
        """A session whose objects show all the what-ifs."""
        with self._session_with_all_nodes() as session:
            if self._without:
                from scheduler.simulation.planner import lose_nodes

                lose_nodes(session, self._without, partial(self._source.progress, "Placing"))
            yield session

    @contextmanager
    def _session_with_all_nodes(self) -> Iterator["WhatIfSession"]:
        with (
            cluster_errors_as_input_errors(),
            self._source.loaded.session(self._settings) as session,
        ):
            objects = session.objects
            for files in self._applied:
                objects.apply(validated(files.copy()))
            if objects.reader is None and not objects.manifests("Node"):
                raise InputError(
                    "the input holds no Nodes: add some, or use connect().apply(...) "
                    "to lay it over a live cluster"
                )
            yield session


def loaded_of(cluster: Cluster) -> "LoadedCluster":
    """What a cluster has loaded. The page keeps it current with events."""
    return cluster._source.loaded


def plan_in_detail(cluster: Cluster, detail: "Detail | None", **flags: Any) -> Plan:
    """`Cluster.plan` for the commands and the page, which show only a part of the report."""
    return cluster._plan(detail, **flags)


def session_of(cluster: Cluster) -> AbstractContextManager["WhatIfSession"]:
    """What a question works with. The page uses it to ask in a namespace of its choice."""
    return cluster._session()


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
        _ = source.objects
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
