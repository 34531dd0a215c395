"""`py-scheduler explain`."""

from pathlib import Path

import click

from scheduler.cli.answer import answer
from scheduler.cli.options import config_option, input_options
from scheduler.cli.release_options import release_options
from scheduler.library.results import Explanation
from scheduler.model.overrides import Overrides


@click.command()
@click.argument("pod")
@input_options
@config_option
@release_options
@click.option(
    "--node",
    "node_names",
    multiple=True,
    metavar="NAME",
    help="Show all that is said of this node. May be repeated.",
)
@click.option("--all", "in_full", is_flag=True, help="Show all that is said of every node.")
def explain(
    pod: str,
    filenames: tuple[str, ...],
    namespace: str | None,
    output: str,
    kubeconfig: Path | None,
    context: str | None,
    config: Path | None,
    overrides: Overrides,
    node_names: tuple[str, ...],
    in_full: bool,
) -> None:
    """Say why a pod goes, or cannot go, to each node.

    POD is NAME or NAMESPACE/NAME: a pod of any scheduler, placed or not, or a replica that `plan`
    makes. A workload, as in deploy/NAME, stands for its pod that is worst off. Exits 1 if no node
    fits, or the pod would not be created.
    """
    from scheduler.advisor.explain.lookup import split_name
    from scheduler.advisor.simulation import ADVISED_KINDS
    from scheduler.library.loading import open_cluster

    def ask() -> Explanation:
        pod_namespace, _ = split_name(pod, namespace)
        # With files, the namespace of POD must not become that of objects without one.
        flags = filenames, namespace if filenames else pod_namespace, kubeconfig, context
        return open_cluster(*flags, config, overrides, ADVISED_KINDS).explain(pod, nodes=node_names)

    answer(ask, output, in_full)
