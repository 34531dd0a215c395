"""Requests that do not ask for what was meant."""

from collections.abc import Iterator

from scheduler.advice.lint.findings import Finding, Rule, Severity
from scheduler.advice.lint.pod_spec import LintedPodSpec
from scheduler.documents.document import FieldPath
from scheduler.inputs.manifest import dig
from scheduler.model.quantity import EPHEMERAL_STORAGE, MEMORY, parse_milli

# The API server writes 0.1Gi back as 107374182400m, which is no mistake.
_PLAUSIBLE_MILLIBYTES = 2**20 * 1000


def memory_in_millibytes(linted: LintedPodSpec) -> Iterator[Finding]:
    holders: list[FieldPath] = [()]
    for field in ("initContainers", "containers"):
        holders += ((field, index) for index in range(len(linted.spec.get(field, ()))))
    for holder in holders:
        for part in ("requests", "limits"):
            for resource in (MEMORY, EPHEMERAL_STORAGE):
                path = (*holder, "resources", part, resource)
                text = str(dig(linted.spec, *path)).strip()
                if text.endswith("m") and 0 < (milli := parse_milli(text)) < _PLAUSIBLE_MILLIBYTES:
                    yield linted.finding(
                        Rule.MEMORY_IN_MILLIBYTES,
                        Severity.ERROR,
                        ("spec", *path),
                        f"The suffix m means thousandths: {resource} {text} is "
                        f"{milli / 1000:g} bytes, not megabytes.",
                        f"Write {text[:-1]}Mi.",
                    )
