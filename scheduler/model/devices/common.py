"""What slices, classes and claims have in common, including device taints and tolerations."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from scheduler.model.features import Features
from scheduler.model.quantity import Quantity, parse_nano
from scheduler.model.wire import Json, Named, Record, Wire, read, read_metadata

Amounts: TypeAlias = tuple[tuple[str, int], ...]
"""Quantities in billionths, sorted by name."""


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class Strict(Wire, frozen=True, forbid_unknown_fields=True):
    """A part of an object whose unknown fields are refused, since they may bear on allocation."""


class _Expression(Strict, frozen=True):
    expression: str


class DeviceSelector(Strict, frozen=True):
    cel: _Expression


class ConfigEntry(Strict, frozen=True):
    opaque: dict[str, Any] = {}
    requests: tuple[str, ...] = ()


class Config(Record, frozen=True):
    """Parameters for a driver, which allocation only copies."""

    opaque: bytes
    requests: tuple[str, ...] = ()


def to_configs(entries: tuple[ConfigEntry, ...]) -> tuple[Config, ...]:
    return tuple(
        Config(msgspec.json.encode(entry.opaque, order="sorted"), entry.requests)
        for entry in entries
    )


def to_expressions(selectors: tuple[DeviceSelector, ...]) -> tuple[str, ...]:
    return tuple(selector.cel.expression for selector in selectors)


def to_amounts(quantities: Mapping[str, Quantity]) -> Amounts:
    return tuple(sorted((name, parse_nano(value)) for name, value in quantities.items()))


class DeviceTaint(Record, frozen=True):
    key: str
    effect: str
    value: str = ""

    def repels(self, tolerations: Iterable["DeviceToleration"]) -> bool:
        """Whether it keeps a request off its device. The API says to ignore an unknown effect."""
        return self.effect in ("NoSchedule", "NoExecute") and not any(
            each.effect in ("", self.effect)
            and each.key in ("", self.key)
            and (each.operator == "Exists" or each.value == self.value)
            for each in tolerations
        )

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class DeviceToleration(Strict, frozen=True, omit_defaults=True):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class _TaintSelector(Wire, frozen=True):
    """An unknown criterion is skipped, which errs towards tainting more devices."""

    driver: str | None = None
    pool: str | None = None
    device: str | None = None


class TaintRule(Named, frozen=True):
    selector: _TaintSelector | None
    taint: DeviceTaint

    def selects(self, device: DeviceId, features: Features) -> bool:
        if self.selector is None:
            # The API says that this selects no device, but kube-scheduler long took it for all.
            return not features.dra_taint_rule_needs_selector
        return (
            self.selector.driver in (None, device.driver)
            and self.selector.pool in (None, device.pool)
            and self.selector.device in (None, device.name)
        )


class _RuleSpec(Wire, frozen=True):
    taint: DeviceTaint
    device_selector: _TaintSelector | None = None


def parse_taint_rule(obj: Json) -> TaintRule:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _RuleSpec)
    return TaintRule(*meta.identity(namespaced=False), spec.device_selector, spec.taint)
