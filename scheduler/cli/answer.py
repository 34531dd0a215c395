"""Asks the library a command's question, prints the result, and exits as it says."""

import json
import sys
from collections.abc import Callable

import click

from scheduler.cli.printing import print_note, reading_input, terminal_layout
from scheduler.library.results import Result, report_of, text_of_result


def answer(ask: Callable[[], Result], output: str, in_full: bool = False) -> None:
    # Never restored, since a thread of a user's rule may print at any time.
    # The original is kept, or it would close the buffer that click may have wrapped anew.
    _original, stdout = sys.stdout, click.open_file("-", "w", errors=None)
    sys.stdout = sys.stderr
    with reading_input():
        result = ask()
    report = report_of(result)
    for note in report.input.notes:
        print_note(note)
    if output == "json":
        for note in report.input.beside_json:
            print_note(note)
        click.echo(json.dumps(report.to_json(), indent=2), stdout)
    else:
        click.echo(text_of_result(result, terminal_layout(in_full)), stdout)
    if exit_code := report.verdict.exit_code:
        raise SystemExit(exit_code)
