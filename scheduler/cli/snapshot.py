"""`py-scheduler snapshot`."""

import sys
from pathlib import Path
from tempfile import SpooledTemporaryFile

import click

from scheduler.cli.options import config_option, input_options, release_options
from scheduler.cli.printing import print_note, reading_input
from scheduler.model.overrides import Overrides


@click.command()
@input_options
@config_option
@release_options
@click.option(
    "--keep-annotation",
    "annotations",
    multiple=True,
    metavar="KEY",
    help="Keep this annotation too, for a rule of your own that reads it. May be repeated.",
)
@click.option(
    "--keep-attribute",
    "attributes",
    multiple=True,
    metavar="NAME",
    help="Keep this device attribute's values, or with `all` every one's, for claims that you will "
    "add later. May be repeated.",
)
@click.option(
    "--keep-addresses",
    is_flag=True,
    help="Keep host ports' addresses and Ceph monitors as they are.",
)
def snapshot(
    filenames: tuple[str, ...],
    namespace: str | None,
    output: str,
    kubeconfig: Path | None,
    context: str | None,
    config: Path | None,
    overrides: Overrides,
    annotations: tuple[str, ...],
    attributes: tuple[str, ...],
    keep_addresses: bool,
) -> None:
    """Write all that an answer depends on, and nothing else, to standard output.

    The result is JSON, holds every namespace, and has no environment, commands, arguments,
    addresses or foreign annotations. With -f it gives every command the answer that the
    cluster would have.
    """
    from scheduler.inputs.cluster.connection import open_reader, read_valid_files
    from scheduler.inputs.snapshot.withheld import Withholder
    from scheduler.inputs.snapshot_writer import MOST_BUFFERED, PodSpool, SnapshotWriter
    from scheduler.simulation.settings import Settings

    out = sys.stdout.buffer
    with reading_input(), SpooledTemporaryFile(MOST_BUFFERED) as scratch:
        configuration = Settings(config).configuration
        withholder = Withholder(keep_addresses, attributes)
        spool = PodSpool(scratch, annotations, withholder)
        files = read_valid_files(filenames, namespace, spool.take)
        with open_reader(files, namespace, kubeconfig, context) as reader:
            writer = SnapshotWriter(
                files, reader, namespace, configuration, overrides, withholder, annotations, spool
            )
            out.writelines(writer)
            out.flush()
    for note in writer.notes():
        print_note(note)
