"""`Cluster.lint`, which reads manifests as written, where other questions need them valid."""

from collections.abc import Collection, Sequence
from functools import reduce

from scheduler.advice.lint.findings import Ignored, Severity
from scheduler.advice.lint.linter import DEFAULT_SCHEDULER_NAMES
from scheduler.advice.lint.report import LintReport, lint_over, lint_read
from scheduler.inputs.cluster.branch import Branch
from scheduler.inputs.errors import InputError
from scheduler.inputs.reading.files import Files
from scheduler.simulation.what_if import ClusterSource

_FAILS_ON = {**{str(each): each for each in reversed(Severity)}, "never": None}


def lint(
    source: ClusterSource,
    applied: Sequence[Files],
    without: Collection[str],
    scheduler_names: Collection[str] | None,
    ignore: Sequence[str],
    fail_on: str,
) -> LintReport:
    if fail_on not in [*_FAILS_ON]:
        raise InputError(f"fail_on must be one of {', '.join(_FAILS_ON)}, not {fail_on!r}")
    ignored, names = Ignored(ignore), scheduler_names or DEFAULT_SCHEDULER_NAMES
    files = reduce(Files.followed_by, applied, source.files).copy()
    for manifests in files.manifests, files.snapshotted:
        manifests[:] = (m for m in manifests if not (m.kind == "Node" and m.name in without))
    if source.is_live:
        objects = Branch(source.objects)
        for name in without:
            objects.remove("Node", "", name)
        files.set_default_namespace(objects.namespace)
        report = lint_over(objects, files, source.namespace, names)
    else:
        report = lint_read(files, source.namespace, names, source.overrides)
    return report.judged_by(ignored, _FAILS_ON[fail_on])
