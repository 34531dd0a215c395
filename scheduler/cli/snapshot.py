"""`py-scheduler snapshot`."""

import sys
from functools import partial

import click

from scheduler.cli.options import (
    ClusterFlags,
    cluster_flags,
    output_option,
    source_options,
)
from scheduler.cli.printing import print_note, reading_input


@click.command()
@source_options
@output_option
@cluster_flags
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
    flags: ClusterFlags,
    output: str,
    annotations: tuple[str, ...],
    attributes: tuple[str, ...],
    keep_addresses: bool,
) -> None:
    """Write all that an answer depends on, and nothing else, to standard output.

    The result is JSON, holds every namespace, and has no environment, commands, arguments,
    addresses or foreign annotations. With -f it gives every command the answer that the
    cluster would have.
    """
    from scheduler.inputs.cluster.connection import live_cluster
    from scheduler.inputs.snapshot.withheld import Withholder
    from scheduler.inputs.snapshot_writer import SnapshotWriter
    from scheduler.simulation.settings import Settings

    out, connect = sys.stdout.buffer, partial(live_cluster, flags.kubeconfig, flags.context)
    with reading_input():
        election = Settings(flags.config).election
        lease, withholder = (
            (election.namespace, election.name),
            Withholder(keep_addresses, attributes),
        )
        writer = SnapshotWriter(lease, withholder, annotations)
        writer.write(out, flags.filenames, flags.namespace, connect, flags.overrides)
    for note in writer.notes():
        print_note(note)
