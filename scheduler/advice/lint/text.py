"""Writes lint's findings. Their lines stay whole, for editors and CI to match."""

from scheduler.advice.layout import TextLayout
from scheduler.advice.lint.report import LintReport

_COLORS = {"error": "red", "warning": "yellow", "info": "blue"}


def write_lint(out: TextLayout, report: LintReport) -> None:
    for finding in report.findings:
        manifest, severity = finding.manifest, str(finding.severity)
        out.line(
            f"{manifest.file}:{finding.line}: " if manifest.file else "",
            (severity, {"fg": _COLORS[severity], "bold": True}),
            ": ",
            (str(manifest), {"bold": True}),
            f" [{finding.rule}]",
        )
        out.line(f"  {finding.message}")
        out.line(f"  Fix: {finding.fix}")
        out.gap()
    out.line(report.verdict.headline)
