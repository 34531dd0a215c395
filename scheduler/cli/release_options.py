"""`--kubernetes-version` and `--feature-gates`, for every command that decides or validates."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from scheduler.model.features import Release
from scheduler.model.overrides import Overrides, parse_gates, parse_release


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
