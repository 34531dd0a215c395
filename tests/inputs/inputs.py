"""A world and a lint report from files, built as the commands build them."""

from scheduler.advice.lint.report import lint_read
from scheduler.inputs.manifest import READ_KINDS
from scheduler.inputs.reading.files import read_files
from scheduler.model.overrides import NO_OVERRIDES
from scheduler.simulation.what_if import world_of_command


def read_objects(filenames, namespace=None, kubeconfig=None, overrides=NO_OVERRIDES):
    build = world_of_command(namespace, kubeconfig, None, READ_KINDS, overrides)
    return build(read_files(filenames, namespace))


def lint_files(filenames, namespace, scheduler_names, overrides=NO_OVERRIDES):
    files = read_files(filenames, namespace, past_templates=True)
    return lint_read(files, namespace, scheduler_names, overrides)
