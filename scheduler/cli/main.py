"""The `py-scheduler` command."""

import os
from importlib import import_module

import click

# We do no linear algebra, and starting OpenBLAS's threads is a sixth of a small command's time.
# It reads this when numpy is imported, which the commands do later.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# This maps each command to the module that has a function of its name.
COMMANDS = {
    "run": "run",
    "sandbox": "sandbox",
    "ui": "ui",
    **dict.fromkeys(("explain", "pending", "plan", "capacity", "lint", "drift"), "questions"),
    "rebalance": "rebalance",
    "snapshot": "snapshot",
}


class LazyGroup(click.Group):
    """Imports only the command that runs, so that `lint` does not wait for kopf to load."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"scheduler.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="py-scheduler")
def main() -> None:
    """A secondary Kubernetes scheduler that gives kube-scheduler's answers and explains them."""
