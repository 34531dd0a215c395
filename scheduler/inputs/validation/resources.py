"""Quantities, requests and limits."""

from collections.abc import Iterable, Sequence
from typing import Any

from scheduler.inputs.validation.checks import anything, invalid, map_of, record, remembered
from scheduler.inputs.validation.fields import label_key
from scheduler.inputs.validation.problem import Problem
from scheduler.kube.resources import Object
from scheduler.model.quantity import is_extended, is_hugepages, parse_milli
from scheduler.model.wire import UnreadableError
from scheduler.model.wording import cached_closest, quoted

_STANDARD = ("cpu", "memory", "ephemeral-storage")


def quantity(value: Any) -> Sequence[Problem]:
    try:
        amount = parse_milli(value) if type(value) in (str, int, float) else None
    except UnreadableError:
        amount = None
    if amount is None:
        fix = "Write a number with an optional suffix: m, k, M, G, T, or Ki, Mi, Gi, Ti."
        return [invalid(f"{quoted(value)} is not a quantity", fix)]
    return [invalid("must not be negative", "Use 0 or more.")] if amount < 0 else ()


quantities = remembered(map_of(label_key, quantity))


def _container_resource(name: str) -> Sequence[Problem]:
    if name in _STANDARD or is_hugepages(name) or "/" in name:
        return label_key(name)
    fix = f"Use {', '.join(_STANDARD)}, hugepages-SIZE, or a name such as example.com/gpu."
    if meant := cached_closest(name, _STANDARD, 0.6):
        fix = f"Did you mean `{meant}`?"
    elif name in ("requests", "limits"):
        fix = f"Move it up: `{name}` belongs directly under `resources`."
    return [invalid("is not a resource that a pod can ask for", fix)]


def requests_suit_limits(resources: Object) -> Iterable[Problem]:
    limits = resources.get("limits", {})
    for name, request in resources.get("requests", {}).items():
        limit = limits.get(name)
        if is_extended(name) or is_hugepages(name):
            if limit is None or parse_milli(request) != parse_milli(limit):
                message = "needs an equal limit, since this resource cannot be overcommitted"
                yield invalid(message, f"Set limits.{name} to {request}.", "requests", name)
        elif limit is not None and parse_milli(request) > parse_milli(limit):
            fix = "Lower the request, or raise the limit."
            yield invalid(f"{request} is more than the limit of {limit}", fix, "requests", name)


def _extended_resources_are_whole(resources: Object) -> Iterable[Problem]:
    for name, limit in resources.get("limits", {}).items():
        if is_extended(name) and parse_milli(limit) % 1000:
            yield invalid(f"{limit} is not a whole number", "Ask for whole units.", "limits", name)


def _huge_pages_are_not_alone(resources: Object) -> Iterable[Problem]:
    names = [*resources.get("limits", ()), *resources.get("requests", ())]
    if any(is_hugepages(name) for name in names) and {"cpu", "memory"}.isdisjoint(names):
        yield invalid("has huge pages without cpu or memory", "Request cpu or memory too.")


pod_quantities = map_of(_container_resource, quantity)
requirements = remembered(
    record(
        {"requests": pod_quantities, "limits": pod_quantities, "claims": anything},
        requests_suit_limits,
        _extended_resources_are_whole,
        _huge_pages_are_not_alone,
        otherwise="Indent it under `requests` or `limits`.",
    )
)
