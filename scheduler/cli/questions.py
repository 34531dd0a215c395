"""The commands that ask the library a question and print its report.

Each imports the library when it runs, so that `--help` and the other commands do not wait for it.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import click

from scheduler.cli.options import EXISTING_FILE, config_option, input_options, release_options
from scheduler.cli.printing import print_answer, progress_bar
from scheduler.library.arguments import ClusterFlags
from scheduler.library.results import Result


def cluster_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--config` and the release's options, and passes them and the source's as `flags`."""

    @wraps(command)
    def with_flags(**options: Any) -> None:
        flags = ClusterFlags(*map(options.pop, ClusterFlags._fields))
        command(flags=flags, **options)

    return config_option(release_options(with_flags))


@click.command()
@click.argument("pod")
@input_options
@cluster_flags
@click.option(
    "--node",
    "node_names",
    multiple=True,
    metavar="NAME",
    help="Show all that is said of this node. May be repeated.",
)
@click.option("--all", "in_full", is_flag=True, help="Show all that is said of every node.")
def explain(
    flags: ClusterFlags, output: str, pod: str, node_names: tuple[str, ...], in_full: bool
) -> None:
    """Say why a pod goes, or cannot go, to each node.

    POD is NAME or NAMESPACE/NAME: a pod of any scheduler, placed or not, or a replica that `plan`
    makes. A workload, as in deploy/NAME, stands for its pod that is worst off. Exits 1 if no node
    fits, or the pod would not be created.
    """
    from scheduler.advice.explain.lookup import split_name
    from scheduler.inputs.cluster.missing_kinds import ADVISED_KINDS
    from scheduler.library.cluster import open_cluster

    def ask() -> Result:
        pod_namespace, _ = split_name(pod, flags.namespace)
        # With files, the namespace of POD must not become that of objects without one.
        own = flags if flags.filenames else flags._replace(namespace=pod_namespace)
        return open_cluster(*own, ADVISED_KINDS).explain(pod, nodes=node_names)

    print_answer(ask, output, in_full)


@click.command()
@input_options
@cluster_flags
@click.option("--all", "in_full", is_flag=True, help="Show every cause, workload and pod.")
def pending(flags: ClusterFlags, output: str, in_full: bool) -> None:
    """Say what is stuck, and why: the Pending pods by cause, each with the best fix.

    Covers every namespace, or that of -n, and the pods of any scheduler. Exits 1 if a pod is stuck.
    """
    from scheduler.inputs.cluster.missing_kinds import ADVISED_KINDS
    from scheduler.library.cluster import open_cluster

    print_answer(lambda: open_cluster(*flags, ADVISED_KINDS).pending(), output, in_full)


@click.command()
@input_options
@cluster_flags
@click.option(
    "--without",
    multiple=True,
    metavar="SELECTOR",
    help="Remove the nodes with these labels, and place their pods again. May be repeated.",
)
@click.option(
    "--rollout", is_flag=True, help="Check that each workload's next rolling update can start."
)
@click.option(
    "--add-nodes",
    metavar="FILE",
    help="Add as few copies of the Node in FILE as place everything.",
)
@click.option(
    "--without-each",
    metavar="KEY",
    help="Try the loss of each domain of this node label in turn.",
)
@click.option(
    "--compare-config", type=EXISTING_FILE, help="Show what this configuration would change."
)
@click.option("--all", "in_full", is_flag=True, help="Show every node, workload and pod.")
def plan(
    flags: ClusterFlags,
    output: str,
    without: tuple[str, ...],
    rollout: bool,
    add_nodes: str | None,
    without_each: str | None,
    compare_config: Path | None,
    in_full: bool,
) -> None:
    """Show where every unplaced pod and replica would go.

    If the files hold Nodes, they are the whole cluster. Otherwise they are laid over the live
    one, which is only read. Exits 1 if a pod stays Pending or a rollout cannot start.
    """
    from scheduler.advice.plan.text import detail_of_text
    from scheduler.inputs.cluster.missing_kinds import ADVISED_KINDS
    from scheduler.library.cluster import open_cluster, plan_in_detail

    if sum(each is not None for each in (add_nodes, without_each, compare_config)) > 1:
        raise click.UsageError("Give only one of --add-nodes, --without-each and --compare-config.")
    if rollout and without_each is not None:
        raise click.UsageError("--rollout does not go with --without-each: use it with --without.")

    def ask() -> Result:
        cluster = open_cluster(*flags, ADVISED_KINDS, progress_bar, without=without)
        return plan_in_detail(
            cluster,
            detail_of_text(in_full) if output == "text" else None,
            rollout=rollout,
            add_nodes=add_nodes,
            without_each=without_each,
            compare_config=compare_config,
        )

    print_answer(ask, output, in_full)


@click.command()
@click.argument("workload")
@input_options
@cluster_flags
@click.option("--all", "in_full", is_flag=True, help="Show every node.")
def capacity(flags: ClusterFlags, output: str, workload: str, in_full: bool) -> None:
    """Say how many more replicas fit, where, and what runs out first.

    WORKLOAD is NAME, KIND/NAME or NAMESPACE/NAME, in the files or the cluster. The count starts
    where `plan` ends. Exits 1 if the replicas that are planned do not all fit.
    """
    from scheduler.library.cluster import open_cluster

    def ask() -> Result:
        return open_cluster(*flags, progress=progress_bar).capacity(workload)

    print_answer(ask, output, in_full)


@click.command()
@input_options
@cluster_flags
@click.option(
    "--ignore",
    multiple=True,
    metavar="RULE[:OBJECT]",
    help="Leave out a rule's findings, or those for one object. May be repeated.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "info", "never"]),
    default="error",
    show_default=True,
    help="Exit 1 on a finding of this severity or a higher one.",
)
def lint(
    flags: ClusterFlags,
    output: str,
    ignore: tuple[str, ...],
    fail_on: Literal["error", "warning", "info", "never"],
) -> None:
    """Find scheduling rules that cannot mean what they seem to.

    Checks the files of -f and contacts nothing. Without -f, checks the live cluster: every
    namespace, or that of -n.
    """
    from scheduler.advice.lint.report import LINTED_KINDS
    from scheduler.library.cluster import open_cluster

    def ask() -> Result:
        cluster = open_cluster(*flags, LINTED_KINDS, past_templates=True)
        return cluster.lint(ignore=ignore, fail_on=fail_on)

    print_answer(ask, output)


@click.command()
@input_options
@cluster_flags
def drift(flags: ClusterFlags, output: str) -> None:
    """List running pods whose required rules no longer hold.

    Checks every namespace, or that of -n. Evicts nothing. Exits 1 if there is such a pod.
    """
    from scheduler.advice.drift import DRIFT_KINDS
    from scheduler.library.cluster import open_cluster

    print_answer(lambda: open_cluster(*flags, DRIFT_KINDS).drift(), output)
