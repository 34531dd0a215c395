"""What a ResourceClaim asks for, and the DeviceClasses that its requests name."""

from typing import Annotated, Literal
from weakref import WeakValueDictionary

import msgspec

from scheduler.model.devices.common import (
    Amounts,
    Config,
    ConfigEntry,
    DeviceSelector,
    DeviceToleration,
    Strict,
    to_amounts,
    to_configs,
    to_expressions,
)
from scheduler.model.quantity import ResourceList
from scheduler.model.wire import Json, Named, Record, UnreadableError, read, read_metadata, seconds

MAX_DEVICES = 32
"""The most that the API allows in one claim."""
MAX_ALTERNATIVES = 8


class Option(Record, frozen=True):
    """One way to meet a request: `exactly`, or an entry of `firstAvailable`."""

    name: str
    """`request` or `request/subrequest`, as in an allocation's results."""
    device_class: str
    count: int | None = 1
    """None asks for all matching devices."""
    selectors: tuple[str, ...] = ()
    admin_access: bool = False
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: Amounts = ()

    @property
    def is_alternative(self) -> bool:
        return "/" in self.name

    def is_among(self, names: tuple[str, ...]) -> bool:
        """Whether a constraint or a configuration that lists these requests applies to it."""
        return not names or self.name in names or self.name.partition("/")[0] in names


class DeviceRequest(Record, frozen=True):
    name: str
    options: tuple[Option, ...]


class Constraint(Record, frozen=True):
    attribute: str
    distinct: bool = False
    """True for `distinctAttribute`, False for `matchAttribute`."""
    requests: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{'distinct' if self.distinct else 'match'}Attribute {self.attribute}"


class ClaimSpec(Record, frozen=True, weakref=True):
    """A claim's spec. Equal specs are one object."""

    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    config: tuple[Config, ...] = ()

    @property
    def options(self) -> list[Option]:
        return [option for request in self.requests for option in request.options]


class _CapacityRequests(Strict, frozen=True):
    requests: ResourceList = {}


class _Option(Strict, frozen=True):
    device_class_name: str
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: Literal["", "ExactCount", "All"] = ""
    count: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    tolerations: tuple[DeviceToleration, ...] = ()
    capacity: _CapacityRequests = _CapacityRequests()


class _Exactly(_Option, frozen=True):
    admin_access: bool = False


class _Alternative(_Option, frozen=True, kw_only=True):
    name: str


class _DeviceRequest(Strict, frozen=True):
    name: str
    exactly: _Exactly | None = None
    first_available: Annotated[
        tuple[_Alternative, ...], msgspec.Meta(max_length=MAX_ALTERNATIVES)
    ] = ()


class _Constraint(Strict, frozen=True):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class _Devices(Strict, frozen=True):
    requests: Annotated[tuple[_DeviceRequest, ...], msgspec.Meta(max_length=32)] | None = None
    constraints: Annotated[tuple[_Constraint, ...], msgspec.Meta(max_length=32)] = ()
    config: tuple[ConfigEntry, ...] = ()


class _ResourceClaimSpec(Strict, frozen=True):
    devices: _Devices = _Devices()


_specs: WeakValueDictionary[bytes, ClaimSpec] = WeakValueDictionary()


def parse_claim_spec(raw: object) -> ClaimSpec:
    devices = read(raw, _ResourceClaimSpec).devices
    source = msgspec.json.encode(devices)
    spec = _specs.get(source)
    if spec is None:
        spec = _specs[source] = ClaimSpec(
            tuple(map(_to_request, devices.requests or ())),
            tuple(map(_to_constraint, devices.constraints)),
            to_configs(devices.config),
        )
    return spec


def _to_request(request: _DeviceRequest) -> DeviceRequest:
    if bool(request.exactly) == bool(request.first_available):
        raise UnreadableError(f"request {request.name} needs either exactly or firstAvailable")
    if request.exactly:
        return DeviceRequest(request.name, (_to_option(request.name, request.exactly),))
    options = (_to_option(f"{request.name}/{each.name}", each) for each in request.first_available)
    return DeviceRequest(request.name, tuple(options))


def _to_option(name: str, option: _Option) -> Option:
    return Option(
        name,
        option.device_class_name,
        None if option.allocation_mode == "All" else option.count or 1,
        to_expressions(option.selectors),
        isinstance(option, _Exactly) and option.admin_access,
        option.tolerations,
        to_amounts(option.capacity.requests),
    )


def _to_constraint(constraint: _Constraint) -> Constraint:
    match, distinct = constraint.match_attribute, constraint.distinct_attribute
    if bool(match) == bool(distinct):
        raise UnreadableError("a constraint needs either matchAttribute or distinctAttribute")
    return Constraint(match or distinct, bool(distinct), constraint.requests)


IMPLICIT_RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"


class DeviceClass(Named, frozen=True):
    created_at: float = 0.0
    selectors: tuple[str, ...] = ()
    config: tuple[Config, ...] = ()
    extended_resource: str = ""
    unreadable: str | None = None


class _ClassSpec(Strict, frozen=True):
    selectors: tuple[DeviceSelector, ...] = ()
    config: tuple[ConfigEntry, ...] = ()
    extended_resource_name: str = ""


def parse_device_class(obj: Json) -> DeviceClass:
    meta = read_metadata(obj)
    try:
        spec = read(obj.get("spec", {}), _ClassSpec)
    except UnreadableError as error:
        return DeviceClass(*meta.identity(namespaced=False), unreadable=str(error))
    return DeviceClass(
        *meta.identity(namespaced=False),
        seconds(meta.creation_timestamp) or 0.0,
        to_expressions(spec.selectors),
        to_configs(spec.config),
        spec.extended_resource_name,
    )
