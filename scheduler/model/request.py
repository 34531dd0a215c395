"""What a pod takes from its node: resources and host ports."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import TypeAlias
from weakref import WeakValueDictionary

import msgspec

from scheduler.model.features import Features
from scheduler.model.quantity import (
    CPU,
    MAX_AMOUNT,
    MEMORY,
    PODS,
    ResourceList,
    is_hugepages,
    parse_milli,
    to_amount,
)
from scheduler.model.wire import Json, Record, Wire, read

ANY_IP = "0.0.0.0"

# Scores assume these thousandths for a container that requests no cpu or no memory.
_SCORING_DEFAULTS = {CPU: 100, MEMORY: 200 * 2**20 * 1000}

Millis: TypeAlias = dict[str, int]


class HostPort(Record, frozen=True):
    protocol: str
    port: int
    ip: str

    def clashes_with(self, other: "HostPort") -> bool:
        is_same_port = (self.protocol, self.port) == (other.protocol, other.port)
        return is_same_port and (self.ip == other.ip or ANY_IP in (self.ip, other.ip))

    def __str__(self) -> str:
        return f"{'' if self.ip == ANY_IP else self.ip + ':'}{self.port}/{self.protocol}"


class Request(Record, frozen=True, weakref=True):
    amounts: Mapping[str, int]
    """What the filter counts: only amounts above zero, and the pod itself under `pods`."""
    scored_incoming: Mapping[str, int]
    """What NodeResourcesFit scores for the pod being placed. It omits pod-level requests."""
    scored_placed: Mapping[str, int]
    """The cpu and memory that it scores once the pod is placed, pod-level requests included."""
    host_ports: tuple[HostPort, ...] = ()
    images: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(frozenset(self.amounts.items()))


NO_REQUEST = Request({PODS: 1}, {CPU: 0, MEMORY: 0}, {CPU: 0, MEMORY: 0})


class ResourceRequirements(Wire, frozen=True):
    requests: ResourceList = {}


class ContainerPort(Wire, frozen=True):
    host_port: int = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: str = ""


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class RequestSpec(Wire, frozen=True):
    """The fields of a PodSpec that make its request."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    overhead: ResourceList = {}


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = {}


class ResizeStatus(Wire, frozen=True):
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: ResourceRequirements | None = None
    allocated_resources: ResourceList = {}


_computed: WeakValueDictionary[bytes, Request] = WeakValueDictionary()


def parse_request(spec: Json, status: Json, resize_infeasible: bool, features: Features) -> Request:
    wanted = read(spec, RequestSpec)
    granted = read(status if features.in_place_resize else {}, ResizeStatus)
    relevant_features = (
        features.sidecar_host_ports,
        features.placed_sidecars_are_scored,
        features.pod_level_resize,
        features.resize_compares_totals,
    )
    source = msgspec.json.encode((wanted, granted, resize_infeasible, relevant_features))
    request = _computed.get(source)
    if request is None:
        totals = _Totals(wanted, granted, resize_infeasible, features)
        request = _computed[source] = _compute(wanted, totals, features)
    return request


class _Totals:
    """Adds up a pod's requests. During a resize, it holds the most that it asks for or has."""

    def __init__(
        self, spec: RequestSpec, status: ResizeStatus, infeasible: bool, features: Features
    ) -> None:
        self._spec, self._infeasible, self._features = spec, infeasible, features
        self._status = status if features.pod_level_resize else ResizeStatus()
        listed = status.container_statuses + status.init_container_statuses
        self._statuses = {each.name: each for each in listed}

    def of_containers(self, defaults: Millis) -> Millis:
        """`defaults` stand in for what a container does not request."""
        if not self._features.resize_compares_totals:
            return self._add_up(self._held, defaults)
        actuated = self._status.resources and self._status.resources.requests
        if actuated and self._status.allocated_resources:
            held = [_millis(actuated), _millis(self._status.allocated_resources)]
        else:
            held = [self._add_up(self._actuated, defaults), self._add_up(self._allocated, defaults)]
        return self._most(self._add_up(_requested, defaults), held)

    def pod_level(self) -> Millis:
        """The pod-level requests, which replace the containers' total."""
        amounts = requested = _of_pod_level(self._spec.resources.requests)
        if requested and self._status.resources:
            held = self._status.resources.requests, self._status.allocated_resources
            amounts = self._most(requested, map(_of_pod_level, held))
        if self._features.resize_compares_totals:
            return amounts
        return {resource: amounts.get(resource, 0) for resource in requested}

    def _add_up(self, request_of: Callable[[Container], Millis], defaults: Millis) -> Millis:
        running: Counter[str] = Counter()
        start_up: Millis = {}
        for container in self._spec.init_containers:
            if container.is_sidecar:
                running.update(defaults | request_of(container))
            else:
                step = running.copy()
                compares_totals = self._features.resize_compares_totals
                step.update(defaults | (request_of if compares_totals else _requested)(container))
                start_up = _peak([start_up, step])
        for container in self._spec.containers:
            running.update(defaults | request_of(container))
        return _peak([running, start_up])

    def _held(self, container: Container) -> Millis:
        status = self._statuses.get(container.name)
        if status is None or status.resources is None:
            return _requested(container)
        held = status.resources.requests, status.allocated_resources
        return self._most(_requested(container), map(_millis, held))

    def _allocated(self, container: Container) -> Millis:
        status = self._statuses.get(container.name)
        if status and status.allocated_resources:
            return _millis(status.allocated_resources)
        return {} if self._infeasible else _requested(container)

    def _actuated(self, container: Container) -> Millis:
        status = self._statuses.get(container.name)
        if status and status.resources and status.resources.requests:
            return _millis(status.resources.requests)
        return self._allocated(container)

    def _most(self, requested: Millis, held: Iterable[Millis]) -> Millis:
        return _peak(held if self._infeasible else [requested, *held])


def _compute(spec: RequestSpec, totals: _Totals, features: Features) -> Request:
    pod_level = totals.pod_level()

    def total(defaults: Millis, pod_level: Millis) -> dict[str, int]:
        whole = Counter(totals.of_containers(defaults) | pod_level)
        whole.update(_millis(spec.overhead))
        return {resource: to_amount(resource, milli) for resource, milli in whole.items()}

    def scored(defaults: Millis, pod_level: Millis) -> Mapping[str, int]:
        amounts = {name: amount for name, amount in total(defaults, pod_level).items() if amount}
        return MappingProxyType({CPU: 0, MEMORY: 0} | amounts)

    amounts = total({}, pod_level)
    incoming = scored(_SCORING_DEFAULTS, {})
    unrequested = {name: milli for name, milli in _SCORING_DEFAULTS.items() if name not in amounts}
    placed = scored(unrequested, pod_level) if pod_level else incoming
    long_lived = list(spec.containers)
    if features.sidecar_host_ports:
        long_lived += (each for each in spec.init_containers if each.is_sidecar)
    return Request(
        MappingProxyType({name: amount for name, amount in amounts.items() if amount} | {PODS: 1}),
        incoming,
        placed if features.placed_sidecars_are_scored else _scored_without_sidecars(spec),
        tuple(
            HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_IP)
            for container in long_lived
            for port in container.ports
            if port.host_port > 0
        ),
        tuple(container.image for container in spec.init_containers + spec.containers),
    )


def _scored_without_sidecars(spec: RequestSpec) -> Mapping[str, int]:
    """Sidecars count only towards the peak of the start-up, and each step is rounded by itself."""
    sidecars: Counter[str] = Counter()
    steps: list[Millis] = []
    for container in spec.init_containers:
        step = sidecars if container.is_sidecar else sidecars.copy()
        step.update(_requested(container))
        steps.append(dict(step))
    scored, overhead = {}, _millis(spec.overhead)
    for name, default in _SCORING_DEFAULTS.items():
        running = sum(to_amount(name, _requested(c).get(name, default)) for c in spec.containers)
        start_up = max((to_amount(name, each.get(name, default)) for each in steps), default=0)
        scored[name] = min(
            max(running, start_up) + to_amount(name, overhead.get(name, 0)), MAX_AMOUNT
        )
    return MappingProxyType(scored)


def _requested(container: Container) -> Millis:
    return _millis(container.resources.requests)


def _of_pod_level(resources: ResourceList) -> Millis:
    return {
        resource: milli
        for resource, milli in _millis(resources).items()
        if resource in (CPU, MEMORY) or is_hugepages(resource)
    }


def _millis(resources: ResourceList) -> Millis:
    return {resource: parse_milli(quantity) for resource, quantity in resources.items()}


def _peak(requests: Iterable[Mapping[str, int]]) -> Millis:
    peak: Millis = {}
    for request in requests:
        for resource, milli in request.items():
            peak[resource] = max(milli, peak.get(resource, milli))
    return peak
