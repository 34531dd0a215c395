"""Printing: results go to stdout, and all else to stderr. Control codes are escaped in both."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import click

from scheduler.advisor.errors import InputError
from scheduler.advisor.text.layout import TextLayout, printable
from scheduler.kube.errors import ClusterError

_WIDEST = 120


class BadInput(click.ClickException):
    exit_code = 2


def terminal_layout(in_full: bool) -> TextLayout:
    """Wraps for a terminal and leaves lines whole for a pipe, where `click.echo` drops styles."""
    width = min(shutil.get_terminal_size(fallback=(0, 0)).columns, _WIDEST)
    return TextLayout(width, click.style, in_full)


def print_note(text: str) -> None:
    click.echo(printable(text), err=True)


@contextmanager
def reading_input() -> Iterator[None]:
    """Turns bad input into exit 2, and sends what users' plugins print to stderr."""
    from scheduler.advisor.reading.files import ENDS_SOON

    before = ENDS_SOON.set(True)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        raise BadInput("\n".join(map(printable, error.args))) from None
    except ClusterError as error:
        raise BadInput(printable(str(error))) from None
    finally:
        ENDS_SOON.reset(before)
