"""`py-scheduler plan`."""

from pathlib import Path

import click

from scheduler.cli.answer import answer
from scheduler.cli.options import EXISTING_FILE, config_option, input_options
from scheduler.cli.progress import progress
from scheduler.cli.release_options import release_options
from scheduler.library.results import Plan
from scheduler.model.overrides import Overrides


@click.command()
@input_options
@config_option
@release_options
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
    filenames: tuple[str, ...],
    namespace: str | None,
    output: str,
    kubeconfig: Path | None,
    context: str | None,
    config: Path | None,
    overrides: Overrides,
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
    from scheduler.advisor.simulation import ADVISED_KINDS
    from scheduler.advisor.text.plan import detail_of_text
    from scheduler.library.cluster import plan_in_detail
    from scheduler.library.loading import open_cluster

    if sum(each is not None for each in (add_nodes, without_each, compare_config)) > 1:
        raise click.UsageError("Give only one of --add-nodes, --without-each and --compare-config.")
    if rollout and without_each is not None:
        raise click.UsageError("--rollout does not go with --without-each: use it with --without.")

    def ask() -> Plan:
        flags = filenames, namespace, kubeconfig, context, config, overrides
        cluster = open_cluster(*flags, ADVISED_KINDS, progress).without(without)
        return plan_in_detail(
            cluster,
            detail_of_text(in_full) if output == "text" else None,
            rollout=rollout,
            add_nodes=add_nodes,
            without_each=without_each,
            compare_config=compare_config,
        )

    answer(ask, output, in_full)
