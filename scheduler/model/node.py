"""A node as far as placement reads it, with taints and the tolerations that match them."""

import re
import sys
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Literal

from scheduler.model.quantity import MAX_AMOUNT, ResourceList, parse_amount
from scheduler.model.selectors import parse_int64
from scheduler.model.wire import Json, Labels, Named, Record, Wire, freeze, read, read_metadata

COMPARISONS = ("Gt", "Lt")

_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


class Taint(Record, frozen=True):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""

    @property
    def is_hard(self) -> bool:
        return self.effect != "PreferNoSchedule"

    def tolerated_by(self, tolerations: Iterable["Toleration"]) -> bool:
        return any(toleration.tolerates(self) for toleration in tolerations)

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Record, frozen=True):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self._accepts(taint.value))
        )

    def _accepts(self, value: str) -> bool:
        if self.operator not in COMPARISONS:
            return value == self.value
        number, operand = canonical_int64(value), canonical_int64(self.value)
        if number is None or operand is None:
            return False
        return number > operand if self.operator == "Gt" else number < operand


def canonical_int64(value: str) -> int | None:
    """Stricter than a node selector's integers: no plus sign, and no leading zero."""
    return parse_int64(value) if _CANONICAL_INTEGER.fullmatch(value) else None


CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Node(Named, frozen=True):
    labels: Labels
    annotations: Labels
    taints: tuple[Taint, ...]
    unschedulable: bool
    allocatable: Mapping[str, int]
    images: Mapping[str, int]
    """Sizes in bytes, by every name of every image."""
    declared_features: frozenset[str] = frozenset()

    def blocking_taints(self, tolerations: tuple[Toleration, ...]) -> list[Taint]:
        return [each for each in self.taints if each.is_hard and not each.tolerated_by(tolerations)]


class NodeSpec(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class ContainerImage(Wire, frozen=True):
    names: tuple[str, ...] | None = None
    size_bytes: int = 0


class NodeStatus(Wire, frozen=True):
    allocatable: ResourceList = {}
    images: tuple[ContainerImage, ...] = ()
    declared_features: frozenset[str] = frozenset()


def parse_node(obj: Json) -> Node:
    meta = read_metadata(obj)
    spec, status = read(obj.get("spec", {}), NodeSpec), read(obj.get("status", {}), NodeStatus)
    # The cap is one below the largest request, so that a clamped request fits nowhere.
    allocatable = {
        sys.intern(resource): min(parse_amount(resource, quantity), MAX_AMOUNT - 1)
        for resource, quantity in status.allocatable.items()
    }
    # Each image has at least one byte, so that an image of unknown size is still present.
    images = {
        sys.intern(name): max(1, min(image.size_bytes, MAX_AMOUNT))
        for image in status.images
        for name in image.names or ()
    }
    return Node(
        meta.uid,
        "",
        sys.intern(meta.name),
        freeze(meta.labels),
        freeze(meta.annotations),
        spec.taints,
        spec.unschedulable,
        MappingProxyType(allocatable),
        MappingProxyType(images),
        frozenset(map(sys.intern, status.declared_features)),
    )
