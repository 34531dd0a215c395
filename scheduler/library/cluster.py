"""The public `Cluster`. Each question imports its own code, to keep start-up short."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from scheduler.advisor.branch import Branch
from scheduler.advisor.errors import InputError
from scheduler.advisor.reading.files import Files, read_files
from scheduler.advisor.source import validated
from scheduler.library.arguments import (
    Config,
    Source,
    cluster_errors_as_input_errors,
    sources_of,
    text_of,
    texts_of,
)
from scheduler.library.results import Capacity, Drift, Explanation, Lint, Pending, Plan
from scheduler.library.settings import Settings
from scheduler.library.source import Origin

if TYPE_CHECKING:
    from scheduler.advisor.plan.report import Detail
    from scheduler.engine.configuration import Configuration
    from scheduler.simulation.loaded import Loaded


@dataclass(frozen=True, repr=False, eq=False)
class Cluster:
    """An immutable cluster. A what-if gives a new one, which shares all that is loaded.

    Get one from `load` or `connect`. Every method may raise `InputError`.
    """

    _origin: Origin
    _settings: Settings
    _applied: tuple[Files, ...] = ()
    _without: tuple[str, ...] = ()

    # What-ifs.

    def apply(self, *sources: Source) -> "Cluster":
        """With these manifests laid over it, as `kubectl apply` would."""
        files = read_files(sources_of(sources), self._origin.namespace, past_templates=True)
        if files.snapshot:
            raise InputError(f"{files.snapshot.file} is a snapshot: load it, and apply the rest")
        return replace(self, _applied=(*self._applied, files))

    def without(self, *nodes: str | Iterable[str]) -> "Cluster":
        """With these nodes lost. Each is a name or a label selector, and must match a node."""
        from scheduler.advisor.plan.outage import select_nodes
        from scheduler.simulation.loaded import with_placed_pods
        from scheduler.simulation.simulation import require_whole_view

        wanted = [text for each in nodes for text in texts_of(each, "a node")]
        if self._origin.is_asked_once:
            return replace(self, _without=(*self._without, *wanted))
        with self._before_any_loss() as world:
            require_whole_view(world, with_volumes=False)
            simulation, _ = with_placed_pods(world, self._settings.configuration)
            names = select_nodes([*self._without, *wanted], simulation.cluster.nodes)
        return replace(self, _without=tuple(names))

    def with_config(
        self, config: Config | None = None, *, rules: Iterable[object] = ()
    ) -> "Cluster":
        """With this configuration and these rules, in place of those that it has."""
        return replace(self, _settings=Settings(config, rules))

    # Questions.

    def explain(self, pod: str, *, nodes: Iterable[str] = ()) -> Explanation:
        """Why a pod goes, or cannot go, to each node. The text says all about `nodes`."""
        from scheduler.advisor.explain.explainer import explain_pod
        from scheduler.advisor.explain.lookup import split_name
        from scheduler.advisor.text.explain import write_explanation

        namespace, name = split_name(text_of(pod, "pod"), self._origin.namespace)
        names = texts_of(nodes, "a node")
        with self._world() as world:
            report = explain_pod(name, namespace, world, self._settings.configuration, names)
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
        from scheduler.advisor.plan.report import Detail

        return self._plan(Detail(), rollout, add_nodes, without_each, compare_config)

    def pending(self) -> Pending:
        """The Pending pods by cause, each with the best fix."""
        from scheduler.advisor.pending.finder import find_pending
        from scheduler.advisor.text.pending import write_pending

        with self._world() as world:
            report = find_pending(world, self._origin.namespace, self._settings.configuration)
        return Pending(report, write_pending)

    def capacity(self, workload: str) -> Capacity:
        """How many more replicas fit, where, and what runs out first."""
        from scheduler.advisor.arguments import find_workload
        from scheduler.advisor.capacity import find_capacity
        from scheduler.advisor.plan.start import Start
        from scheduler.advisor.text.capacity import write_capacity

        with self._world() as world:
            manifest = find_workload(text_of(workload, "workload"), self._origin.namespace, world)
            start = Start(world, self._settings.configuration)
            with self._origin.progress("Placing", None) as advance:
                report = find_capacity(start, manifest, advance)
        return Capacity(report, write_capacity)

    def lint(
        self,
        *,
        ignore: Iterable[str] = (),
        fail_on: Literal["error", "warning", "info", "never"] = "error",
    ) -> Lint:
        """The scheduling rules that cannot mean what they seem to. Invalid fields are findings."""
        from scheduler.advisor.text.lint import write_lint
        from scheduler.library.linting import lint

        ignore, names = texts_of(ignore, "a rule to ignore"), self._settings.scheduler_names
        with cluster_errors_as_input_errors():
            report = lint(self._origin, self._applied, self._without, names, ignore, fail_on)
        return Lint(report, write_lint)

    def drift(self) -> Drift:
        """The running pods whose required rules no longer hold."""
        from scheduler.advisor.drift import find_drift
        from scheduler.advisor.text.drift import write_drift

        with self._world() as world:
            report = find_drift(world, self._origin.namespace, self._settings.configuration)
        return Drift(report, write_drift)

    def __repr__(self) -> str:
        what_ifs = len(self._applied) + bool(self._without)
        source = (
            "a live cluster" if self._origin.is_live else f"{len(self._origin.files):,} objects"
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
        from scheduler.advisor.plan.more_nodes import read_node
        from scheduler.advisor.plan.start import Start
        from scheduler.library.plans import Planning

        if sum(each is not None for each in (add_nodes, without_each, compare_config)) > 1:
            raise InputError("give only one of add_nodes, without_each and compare_config")
        if rollout and without_each is not None:
            raise InputError("rollout does not go with without_each: use it with without()")
        other = None if compare_config is None else Settings(compare_config)
        template = None if add_nodes is None else read_node(sources_of([add_nodes]))
        rollouts_in = (self._origin.namespace or "") if rollout else None
        with self._before_any_loss() as world:
            start = Start(world, self._settings.configuration)
            plans = Planning(start, self._without, rollouts_in, self._origin.progress)
            if template:
                return plans.with_more_nodes(template, detail)
            if without_each is not None:
                return plans.without_each(text_of(without_each, "without_each"))
            if other:
                return plans.compared_with(other.configuration, other.name)
            return plans.plain(detail)

    @contextmanager
    def _world(self) -> Iterator[Branch]:
        with self._before_any_loss() as world:
            if self._without:
                from scheduler.advisor.plan.node_loss import lose_nodes

                lose_nodes(
                    world, self._settings.configuration, self._without, self._origin.progress
                )
            yield world

    @contextmanager
    def _before_any_loss(self) -> Iterator[Branch]:
        with cluster_errors_as_input_errors(), self._origin.world(self._settings) as world:
            for files in self._applied:
                world.apply(validated(files.copy()))
            if world.reader is None and not world.manifests("Node"):
                raise InputError(
                    "the input holds no Nodes: add some, or use connect().apply(...) "
                    "to lay it over a live cluster"
                )
            yield world


def loaded_of(cluster: Cluster) -> "Loaded":
    """For the page, which feeds it events."""
    return cluster._origin.loaded


def configuration_of(cluster: Cluster) -> "Configuration":
    """For the page: the one whose engine stays loaded."""
    return cluster._settings.configuration


def plan_in_detail(cluster: Cluster, detail: "Detail | None", **flags: Any) -> Plan:
    """`Cluster.plan` for the commands and the page, which show only a part of the report."""
    return cluster._plan(detail, **flags)


def asking(cluster: Cluster) -> AbstractContextManager[Branch]:
    """For the page: the world as a question would see it."""
    return cluster._world()
