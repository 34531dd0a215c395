"""ResourceSlices, in which drivers publish their devices."""

import sys
from typing import Any, Literal, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import msgspec

from scheduler.model.devices.common import Amounts, DeviceId, DeviceTaint, to_amounts
from scheduler.model.quantity import Quantity, parse_nano
from scheduler.model.selectors import ANY_NODE, NodeRules, NodeSelector
from scheduler.model.wire import Json, Named, Record, Wire, read, read_metadata

Reach: TypeAlias = str | NodeRules
"""From where a device can be used: one node by its name, or all nodes that match."""

NOWHERE = NodeRules(terms=())


class Attribute(NamedTuple):
    type: Literal["int", "bool", "string", "version"]
    value: int | bool | str

    def __str__(self) -> str:
        return str(self.value).lower() if self.type == "bool" else str(self.value)


class DeviceCapacity(Record, frozen=True):
    """An amount that a device has, in billionths, and the portions in which it may be shared."""

    value: int
    default: int | None = None
    valid_values: tuple[int, ...] = ()
    least: int | None = None
    most: int | None = None
    step: int | None = None

    def portion(self, requested: int | None) -> int | None:
        """What a request would consume. None if the policy allows no portion that large."""
        if requested is None:
            return self.value if self.default is None else self.default
        if self.least is not None:
            amount = max(requested, self.least)
            amount += -(amount - self.least) % self.step if self.step else 0
            return None if self.most is not None and amount > self.most else amount
        if self.valid_values:
            return next((value for value in self.valid_values if value >= requested), None)
        return requested


class Description(Record, frozen=True, weakref=True):
    """All that a selector can see of a device. Equal descriptions are one object."""

    driver: str
    attributes: tuple[tuple[str, Attribute], ...] = ()
    """The attributes by qualified name, such as `gpu.example.com/model`."""
    capacity: tuple[tuple[str, DeviceCapacity], ...] = ()
    """The capacities by name as published, since a request must spell a name the same way."""
    shareable: bool = False

    def attribute(self, qualified_name: str) -> Attribute | None:
        return next((value for name, value in self.attributes if name == qualified_name), None)


class Device(Record, frozen=True):
    id: DeviceId
    description: Description
    reach: Reach
    taints: tuple[DeviceTaint, ...] = ()
    consumes: tuple[tuple[str, Amounts], ...] = ()
    """What it takes from each of its pool's counter sets while it is in use."""
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    unsupported: str = ""
    """A field that we do not evaluate. Such a device is never allocated."""


class ResourceSlice(Named, frozen=True):
    pool: tuple[str, str]
    """The driver, and the pool's name."""
    generation: int
    slice_count: int
    reach: Reach | None
    """None if each device states its own."""
    devices: tuple[Device, ...]
    counter_sets: tuple[tuple[str, Amounts], ...]

    @property
    def reaches(self) -> set[Reach]:
        return {each.reach for each in self.devices} if self.reach is None else {self.reach}


def qualify(name: str, driver: str) -> str:
    return name if "/" in name else sys.intern(f"{driver}/{name}")


class _Located(Wire, frozen=True):
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False

    @property
    def reach(self) -> Reach:
        if self.node_name:
            return sys.intern(self.node_name)
        if self.node_selector:
            return NodeRules.of(self.node_selector)
        return ANY_NODE if self.all_nodes else NOWHERE


class _Value(Wire, frozen=True):
    value: Quantity


class _Range(Wire, frozen=True):
    min: Quantity | None = None
    max: Quantity | None = None
    step: Quantity | None = None


class _Policy(Wire, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: _Range = _Range()


class _Capacity(_Value, frozen=True):
    request_policy: _Policy = _Policy()


class _Counters(Wire, frozen=True):
    name: str = ""
    counter_set: str = ""
    counters: dict[str, _Value] = {}

    @property
    def amounts(self) -> Amounts:
        return to_amounts({name: counter.value for name, counter in self.counters.items()})


class _Device(_Located, frozen=True):
    name: str = ""
    attributes: dict[str, dict[str, Any]] = {}
    capacity: dict[str, _Capacity] = {}
    consumes_counters: tuple[_Counters, ...] = ()
    taints: tuple[DeviceTaint, ...] = ()
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    binding_failure_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False


class _Pool(Wire, frozen=True):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class _SliceSpec(_Located, frozen=True, kw_only=True):
    driver: str
    pool: _Pool
    devices: tuple[dict[str, Any], ...] = ()
    per_device_node_selection: bool = False
    shared_counters: tuple[_Counters, ...] = ()
    partition_type_attribute: str = ""
    """It does not bear on allocation, and is declared so as not to count as unknown."""


_ATTRIBUTE_TYPES: dict[str, type] = {"int": int, "bool": bool, "string": str, "version": str}
_descriptions: WeakValueDictionary[bytes, Description] = WeakValueDictionary()


def parse_slice(obj: Json) -> ResourceSlice:
    meta, spec = read_metadata(obj), read(obj.get("spec", {}), _SliceSpec)
    pool = (sys.intern(spec.driver), sys.intern(spec.pool.name))
    reach = None if spec.per_device_node_selection else spec.reach
    unknown = _unknown_field(obj["spec"], _SliceSpec)
    return ResourceSlice(
        *meta.identity(namespaced=False),
        pool,
        spec.pool.generation,
        spec.pool.resource_slice_count,
        reach,
        tuple(_parse_device(each, pool, reach, unknown) for each in spec.devices),
        tuple((each.name, each.amounts) for each in spec.shared_counters),
    )


def _unknown_field(value: Json, shape: type[Wire]) -> str:
    return min(value.keys() - shape.__struct_encode_fields__, default="")


def _parse_device(raw: Json, pool: tuple[str, str], reach: Reach | None, unknown: str) -> Device:
    device = read(raw, _Device)
    unknown = unknown or _unknown_field(raw, _Device)
    attributes: dict[str, Attribute] = {}
    for name, values in device.attributes.items():
        for kind, value in values.items():
            if kind in _ATTRIBUTE_TYPES:
                attribute = Attribute(kind, read(value, _ATTRIBUTE_TYPES[kind]))  # type: ignore[arg-type]
                attributes[qualify(name, pool[0])] = attribute
            else:
                unknown = f"attributes[{name}].{kind}"
    description = Description(
        pool[0],
        tuple(sorted(attributes.items())),
        tuple((name, _to_capacity(device.capacity[name])) for name in sorted(device.capacity)),
        device.allow_multiple_allocations,
    )
    return Device(
        DeviceId(*pool, sys.intern(device.name)),
        _descriptions.setdefault(msgspec.json.encode(description), description),
        device.reach if reach is None else reach,
        device.taints,
        tuple((each.counter_set, each.amounts) for each in device.consumes_counters),
        device.binds_to_node,
        device.binding_conditions,
        device.binding_failure_conditions,
        unknown,
    )


def _to_capacity(capacity: _Capacity) -> DeviceCapacity:
    policy, limits = capacity.request_policy, capacity.request_policy.valid_range
    default, least, most, step = (
        None if each is None else parse_nano(each)
        for each in (policy.default, limits.min, limits.max, limits.step)
    )
    values = tuple(sorted(map(parse_nano, policy.valid_values)))
    return DeviceCapacity(parse_nano(capacity.value), default, values, least, most, step)
