"""Taints on devices, and the rules by which an administrator adds them."""

from collections.abc import Iterable
from typing import Literal

from scheduler.model.devices.common import DeviceId, Strict
from scheduler.model.features import Features
from scheduler.model.wire import Json, Named, Record, Wire, read, read_metadata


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
            # The API says that it selects none, but kube-scheduler long took it to select all.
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
    return TaintRule(meta.uid, "", meta.name, spec.device_selector, spec.taint)
