"""What a snapshot keeps of an operator's workload: the fields that its description reads."""

from collections.abc import Callable
from typing import Any

from scheduler.documents.document import FieldPath
from scheduler.inputs.manifest import dig
from scheduler.inputs.operators.fields import nested
from scheduler.inputs.operators.roles import read_pod_sets
from scheduler.inputs.workload_kind import WorkloadKind
from scheduler.kube.resources import Object


def add_described_fields(
    kept: Object, kind: WorkloadKind, body: Object, trim_pod: Callable[[Object], Object]
) -> None:
    """Copies the fields from `body` into `kept`. Templates are trimmed as pods are."""
    fields = read_pod_sets(kind, body).fields
    for path, value_matters in fields.read.items():
        if dig(kept, *path) is None:
            _put(kept, body, path, _stub(dig(body, *path), value_matters))
    for source, target in fields.pod_parts:
        value = dig(body, *source)
        part = dig(trim_pod(nested(target, value)), *(0 if type(s) is int else s for s in target))
        if isinstance(part, dict) and not target:
            part = {name: part[name] for name in ("metadata", "spec") if name in part}
        if isinstance(value, dict | list) or target:
            _put(kept, body, source, _stub(value, False) if part is None else part)


def _stub(value: Any, value_matters: bool) -> Any:
    """A value that is set just if the given one is, and that holds nothing else."""
    if isinstance(value, dict):
        return {}
    if isinstance(value, list):
        return [{}] if value else []
    return "withheld" if isinstance(value, str) and value and not value_matters else value


def _put(kept: Any, body: Any, path: FieldPath, value: Any) -> None:
    """Lists keep their length, so that every item stays at its index."""
    for step in path[:-1]:
        body = body[step]
        if type(dig(kept, step)) is not type(body):
            kept[step] = type(body)()
        kept = kept[step]
        if isinstance(body, list):
            kept += ({} for _ in range(len(body) - len(kept)))
    kept[path[-1]] = value


def templates_in(kind: WorkloadKind | None, body: Object) -> list[Object]:
    """Returns the pod templates. They share their parts with `body`, so an edit reaches it."""
    roles = read_pod_sets(kind, body).roles if kind else ()
    return [role.template for role in roles if isinstance(dig(role.template, "spec"), dict)]
