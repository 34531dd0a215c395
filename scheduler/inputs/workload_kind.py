"""A WorkloadKind: where the objects of one kind keep their pod templates and counts."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from scheduler.documents.yaml_documents import parse_yaml
from scheduler.kube.resources import Resource
from scheduler.model.wire import Wire

API_VERSION, KIND = "py-scheduler/v1", "WorkloadKind"

STEP = re.compile(r"\.?([\w*-]+)|\[([^\[\]]+)\]")
"""A step of a path: a key, `*`, `[a.dotted/key]`, or `[field=value]` to select a list's items."""
PATH = re.compile(r"(?:\.?[\w*-]+|\[[^\[\]]+\])(?:\.[\w*-]+|\[[^\[\]]+\])*")

FieldName = Annotated[str, msgspec.Meta(pattern=f"^{PATH.pattern}$", max_length=500)]
"""A path from the object's root or, if it starts with a dot, from the role's place."""
Condition = Annotated[str, msgspec.Meta(pattern=f"^{PATH.pattern}(=.+)?$", max_length=500)]
"""`PATH` holds if the field is set and not false, and `PATH=A|B` if it has one of the values."""
AnyOf = tuple[Condition, ...]


class _Strict(Wire, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt key would silently change a count, so it is refused."""


class Formula(_Strict, frozen=True):
    """A number that is computed from others, of which those that are not set are passed over."""

    when: AnyOf = ()
    first: "tuple[Number, ...]" = ()
    min: "tuple[Number, ...]" = ()
    max: "tuple[Number, ...]" = ()
    sum: "tuple[Number, ...]" = ()
    product: "tuple[Number, ...]" = ()

    def __post_init__(self) -> None:
        if [*map(bool, (self.first, self.min, self.max, self.sum, self.product))].count(True) != 1:
            raise ValueError("Give exactly one of first, min, max, sum and product")


Number = int | FieldName | Formula


class WaitRule(_Strict, frozen=True):
    when: AnyOf = ()
    for_roles: FieldName | None = None
    """Where the roles' names are. By default the role waits for all that come before it."""
    until_ended: bool = False


class SidecarRule(_Strict, frozen=True):
    name: str
    when: AnyOf = ()
    resources_from: FieldName | None = None
    resources: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)


class ExclusiveRule(_Strict, frozen=True):
    """Each copy takes one topology domain, and shares it with no other that has the label."""

    label: str
    topology_from: tuple[FieldName, ...]


class RoleRule(_Strict, frozen=True):
    at: FieldName = "spec"
    name: str = ""
    name_from: FieldName | None = None
    unless: AnyOf = ()
    template: FieldName | Annotated[tuple[FieldName, ...], msgspec.Meta(min_length=1)] = ".template"
    default_template: dict[str, Any] | None = None
    format: Literal["PodTemplate", "Spark"] = "PodTemplate"
    pods: Number = 1
    copies: Number | None = None
    first_index: int = 0
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    sidecars: tuple[SidecarRule, ...] = ()
    exclusive: ExclusiveRule | None = None
    waits: tuple[WaitRule, ...] = ()
    in_gang: bool = True


class GangRule(_Strict, frozen=True):
    when: AnyOf = ()
    """What shows that the operator creates a PodGroup."""
    minimum: Number | None = None
    needs_room_for_all: bool = False
    how_to_get: str = ""
    """The fix that `lint` offers to an object without a gang. If it is empty, none is expected."""


class KindSpec(_Strict, frozen=True):
    kind: str
    versions: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    roles: Annotated[tuple[RoleRule, ...], msgspec.Meta(min_length=1)]
    copies: Number | None = None
    """How often all the roles are repeated together. Each such copy is a gang of its own."""
    name_label: str = ""
    idle_when: AnyOf = ()
    not_counted_when: AnyOf = ()
    gang: GangRule = GangRule()


class _Metadata(Wire, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9]+\.[a-z0-9.-]+$")]
    """As a CustomResourceDefinition's: the plural, a dot and the API group."""


class WorkloadKind(Wire, frozen=True):
    metadata: _Metadata
    spec: KindSpec

    @property
    def api_versions(self) -> tuple[str, ...]:
        group = self.metadata.name.partition(".")[2]
        return tuple(f"{group}/{version}" for version in self.spec.versions)

    @property
    def resource(self) -> Resource:
        plural = self.metadata.name.partition(".")[0]
        return Resource(self.spec.kind, self.api_versions[0], plural, True)

    def to_json(self) -> dict[str, Any]:
        return {"apiVersion": API_VERSION, "kind": KIND, **msgspec.to_builtins(self)}


(_document,) = parse_yaml(Path(__file__).with_name("workload_kinds.yaml").read_text())
OPERATOR_KINDS = {
    each.spec.kind: each for each in msgspec.convert(_document.value, list[WorkloadKind])
}
"""The built-in descriptions, by kind."""
