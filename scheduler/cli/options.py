"""The options that several commands share."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import click

from scheduler.model.features import Release
from scheduler.model.overrides import Overrides, parse_gates, parse_release

Command = TypeVar("Command", bound=Callable[..., Any])

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SOURCE_OPTIONS = (
    click.option(
        "-f",
        "--filename",
        "filenames",
        multiple=True,
        metavar="PATH",
        help="A YAML or JSON file, a folder, or - for standard input. May be repeated.",
    ),
    click.option(
        "-n", "--namespace", metavar="NAME", help="The namespace, and that of objects without one."
    ),
    click.option(
        "--kubeconfig", type=EXISTING_FILE, help="The kubeconfig, in place of $KUBECONFIG."
    ),
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
)


output_option = click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The form of the result.",
)


def source_options(command: Command) -> Command:
    """Adds the parameters `filenames`, `namespace`, `kubeconfig` and `context`."""
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


def listen_option(default: str, purpose: str) -> Callable[[Command], Command]:
    """Adds the parameter `listen`: a host and a port."""
    return click.option(
        "--listen",
        metavar="HOST:PORT",
        default=default,
        show_default=True,
        callback=_address,
        help=purpose,
    )


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    try:
        address = urlsplit(f"//{text}")
        if address.hostname and address.port is not None and address.netloc == text:
            return address.hostname, address.port
    except ValueError:
        pass
    raise click.BadParameter("give HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080.")


config_option = click.option("--config", type=EXISTING_FILE, help="A KubeSchedulerConfiguration.")


def _parsed_by(parse: Callable[[Any], object]) -> Callable[..., object]:
    def callback(_context: click.Context, _option: click.Parameter, value: object) -> object:
        try:
            return None if value is None else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def release_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameter `overrides`."""

    @click.option(
        "--kubernetes-version",
        metavar="1.NN",
        callback=_parsed_by(parse_release),
        help="Give this release's answers, in place of those of the cluster's own.",
    )
    @click.option(
        "--feature-gates",
        metavar="NAME=true|false,...",
        multiple=True,
        callback=_parsed_by(parse_gates),
        help="The gates in which the cluster differs from its release's defaults.",
    )
    @wraps(command)
    def with_overrides(
        kubernetes_version: Release | None, feature_gates: dict[str, bool], **others: Any
    ) -> None:
        command(overrides=Overrides(kubernetes_version, feature_gates), **others)

    return with_overrides


class ClusterFlags(NamedTuple):
    """These flags say which cluster a command reads, and by which configuration it is judged."""

    filenames: Sequence[str]
    namespace: str | None
    kubeconfig: Path | None
    context: str | None
    config: Path | None
    overrides: Overrides
    ignored_kinds: Sequence[str] = ()


ignore_kind_option = click.option(
    "--ignore-kind",
    "ignored_kinds",
    multiple=True,
    metavar="KIND",
    help="Accept that the pods of this kind's objects cannot be counted. May be repeated.",
)


def cluster_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--config` and the release's options, and passes them and the source's as `flags`."""

    @wraps(command)
    def with_flags(**options: Any) -> None:
        flags = ClusterFlags(*(options.pop(name, ()) for name in ClusterFlags._fields))
        command(flags=flags, **options)

    return config_option(release_options(with_flags))
