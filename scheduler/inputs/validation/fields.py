"""Names, labels, selectors, metadata and quantities, which many kinds have."""

from collections.abc import Iterable, Sequence
from typing import Any

from scheduler.inputs.validation.checks import (
    Problem,
    anything,
    boolean,
    integer,
    invalid,
    list_of,
    map_of,
    matching,
    one_of,
    or_empty,
    record,
    remembered,
    string,
    timestamp,
)
from scheduler.kube.resources import Object
from scheduler.model.quantity import is_extended, is_hugepages, parse_milli
from scheduler.model.wire import UnreadableError
from scheduler.model.wording import cached_closest, quoted

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"(?=[^/]{{1,253}}(/|\Z)){_DNS_LABEL}(\.{_DNS_LABEL})*"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "with a letter or digit at each end"

namespace_name = matching(
    rf"(?=.{{1,63}}\Z){_DNS_LABEL}",
    "namespace",
    f"Use at most 63 lower-case letters, digits and '-', {_ENDS}.",
)
object_name = matching(
    _SUBDOMAIN, "name", f"Use at most 253 lower-case letters, digits, '-' and '.', {_ENDS}."
)
label_key = matching(
    rf"({_SUBDOMAIN}/)?{_WORD}",
    "label key",
    f"Use at most 63 letters, digits, '-', '_' and '.', {_ENDS}, after an optional `domain/`.",
)
label_value = matching(
    f"({_WORD})?", "label value", f"Use at most 63 letters, digits, '-', '_' and '.', {_ENDS}."
)
labels = remembered(map_of(label_key, label_value))


def plain_selector(value: Any) -> Sequence[Problem]:
    """Checks a nodeSelector or a Service's selector: labels, with no matchLabels around."""
    if type(value) is dict:
        for key in ("matchLabels", "matchExpressions"):
            if isinstance(value.get(key), dict | list):
                fix = "Write `label: value` lines directly under it. Expressions need an affinity."
                return [invalid("is not a field of this selector, which is plain labels", fix, key)]
    return labels(value)


def values_suit_operator(requirement: Object) -> Iterable[Problem]:
    operator, count = requirement["operator"], len(requirement.get("values", ()))
    if operator in ("In", "NotIn") and not count:
        fix = "List a value, or use Exists or DoesNotExist."
        yield invalid(f"must not be empty with the operator {operator}", fix, "values")
    elif operator in ("Exists", "DoesNotExist") and count:
        fix = "Remove the values, or use In or NotIn."
        yield invalid(f"must be empty with the operator {operator}", fix, "values")
    elif operator in ("Gt", "Lt") and count != 1:
        fix = "Give one integer, in quotes."
        yield invalid(f"must hold exactly one value with the operator {operator}", fix, "values")


SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")

_requirement = record(
    {"key": label_key, "operator": one_of(*SET_OPERATORS), "values": list_of(label_value)},
    values_suit_operator,
    required=("key", "operator"),
)
label_selector = record(
    {"matchLabels": labels, "matchExpressions": list_of(_requirement)},
    otherwise="Labels go under `matchLabels`, and expressions under `matchExpressions`.",
)


def _annotation_key(key: str) -> Sequence[Problem]:
    return label_key(key.lower())


_owner = record(
    {**dict.fromkeys(("apiVersion", "kind", "name", "uid"), string), "controller": boolean},
    unread="blockOwnerDeletion",
)
_METADATA_FIELDS = {
    "labels": labels,
    "annotations": map_of(_annotation_key, string),
    "ownerReferences": remembered(list_of(_owner)),
    "generateName": string,
    "uid": string,
    "resourceVersion": string,
    "generation": integer(0, 2**63 - 1),
    "creationTimestamp": timestamp,
    "deletionTimestamp": timestamp,
    "deletionGracePeriodSeconds": integer(0, 2**63 - 1),
}
_UNREAD_METADATA = "finalizers managedFields selfLink"
METADATA_KEYS = frozenset(("name", "namespace", *_METADATA_FIELDS, *_UNREAD_METADATA.split()))


def _named(metadata: Object) -> Iterable[Problem]:
    if not (metadata.get("name") or metadata.get("generateName")):
        yield invalid("is required", "Give the object a name.", "name")


template_metadata = record(
    {**_METADATA_FIELDS, "name": string, "namespace": string}, unread=_UNREAD_METADATA
)
object_metadata = record(
    {**_METADATA_FIELDS, "name": or_empty(object_name), "namespace": or_empty(namespace_name)},
    _named,
    unread=_UNREAD_METADATA,
)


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
