"""`py-scheduler lint`."""

from pathlib import Path
from typing import Literal

import click

from scheduler.cli.answer import answer
from scheduler.cli.options import config_option, input_options
from scheduler.cli.release_options import release_options
from scheduler.library.results import Lint
from scheduler.model.overrides import Overrides


@click.command()
@input_options
@config_option
@release_options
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
    filenames: tuple[str, ...],
    namespace: str | None,
    output: str,
    kubeconfig: Path | None,
    context: str | None,
    config: Path | None,
    overrides: Overrides,
    ignore: tuple[str, ...],
    fail_on: Literal["error", "warning", "info", "never"],
) -> None:
    """Find scheduling rules that cannot mean what they seem to.

    Checks the files of -f and contacts nothing. Without -f, checks the live cluster: every
    namespace, or that of -n.
    """
    from scheduler.advisor.lint.report import LINTED_KINDS
    from scheduler.library.loading import open_cluster

    def ask() -> Lint:
        flags = filenames, namespace, kubeconfig, context, config, overrides
        cluster = open_cluster(*flags, LINTED_KINDS, past_templates=True)
        return cluster.lint(ignore=ignore, fail_on=fail_on)

    answer(ask, output)
