"""A pod's requests and limits as admission adds them up, in thousandths."""

from collections.abc import Iterator
from typing import Literal

from scheduler.inputs.manifest import dig
from scheduler.kube.resources import Object
from scheduler.model.features import DEFAULT_FEATURES
from scheduler.model.quantity import CPU, format_amount, parse_milli, to_amount
from scheduler.model.request import Millis, parse_request

CONTAINER_LISTS = ("containers", "initContainers")

Part = Literal["requests", "limits"]


def in_millis(resources: Object | None) -> Millis:
    return {name: parse_milli(quantity) for name, quantity in (resources or {}).items()}


def written(name: str, milli: int) -> str:
    """An amount as a quantity. `name` is a resource, or a quota's name for one."""
    resource = name.rpartition(".")[2]
    return format_amount(resource, to_amount(resource, milli))


def containers_of(spec: Object) -> Iterator[tuple[str, int, Object]]:
    for field in CONTAINER_LISTS:
        for index, container in enumerate(spec.get(field, ())):
            yield field, index, container


def total(spec: Object, part: Part) -> Millis:
    """The pod's total requests or limits, without the overhead."""
    named: Millis = {}

    def as_request(holder: Object) -> Object:
        amounts = dig(holder, "resources", part) or {}
        named.update(dict.fromkeys(amounts, 0))
        return {
            "resources": {"requests": amounts},
            "restartPolicy": holder.get("restartPolicy", ""),
        }

    lists = {field: [*map(as_request, spec.get(field, ()))] for field in CONTAINER_LISTS}
    amounts = parse_request(as_request(spec) | lists, {}, False, DEFAULT_FEATURES).amounts
    return {name: amounts.get(name, 0) * (1 if name == CPU else 1000) for name in named}
