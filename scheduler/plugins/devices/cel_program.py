"""Evaluates CEL as Kubernetes does, with its quantity and semver functions.

The library has no opaque types, so both are maps of one entry. The text in it is canonical, which
makes `==` compare by value, and `<` has no overload for maps, as upstream has none for either.

Only `selectors.py` imports this module, when it first compiles an expression.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeAlias

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings
from semver import Version

from scheduler.model.devices.slices import Attribute, Description, qualify
from scheduler.model.quantity import NANO, parse_nano
from scheduler.plugins.devices.expression_text import with_empty_domains, without_presence_tests

Boxed: TypeAlias = dict[str, str]

BOXED = cel.Type.Map(cel.Type.STRING, cel.Type.STRING)
_QUANTITY, _SEMVER = "<quantity>", "<semver>"
_LEADING_ZEROS = re.compile(r"^0+(?=\d)")


def box_quantity(nano: int) -> Boxed:
    return {_QUANTITY: str(nano)}


def box_version(text: str, normalize: bool = False) -> Boxed:
    if normalize:
        parts = [_LEADING_ZEROS.sub("", each) for each in text.removeprefix("v").split(".", 2)]
        text = ".".join(parts + ["0"] * (3 - len(parts)))
    return {_SEMVER: str(Version.parse(text).replace(build=None))}


def _quantity(text: str) -> Boxed:
    if text != text.strip():
        raise ValueError(f"{text!r} is not a quantity")
    return box_quantity(parse_nano(text))


def _content(value: Boxed, tag: str) -> str:
    if tag not in value:
        raise ValueError("no such overload")
    return value[tag]


def _nano(value: Boxed | int) -> int:
    return value * NANO if isinstance(value, int) else int(_content(value, _QUANTITY))


def _version(value: Boxed) -> Version:
    return Version.parse(_content(value, _SEMVER))


def _compare(left: Boxed, right: Boxed) -> int:
    if _SEMVER in left:
        return int(_version(left).compare(_version(right)))
    return _sign(_nano(left) - _nano(right))


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _as_integer(value: Boxed) -> int:
    whole, fraction = divmod(_nano(value), NANO)
    if fraction or not -(2**63) <= whole < 2**63:
        raise ValueError("cannot convert value to integer")
    return whole


def _succeeds(function: Callable[..., object]) -> Callable[..., bool]:
    def attempt(*arguments: object) -> bool:
        try:
            function(*arguments)
        except ValueError:
            return False
        return True

    return attempt


def declarations() -> Iterator[cel.FunctionDecl]:
    text, whole, truth = cel.Type.STRING, cel.Type.INT, cel.Type.BOOL
    one, two, with_int = [BOXED], [BOXED, BOXED], [BOXED, whole]

    def declare(
        name: str,
        is_member: bool,
        result: cel.Type,
        body: Callable[..., Any],
        *forms: list[cel.Type],
    ) -> cel.FunctionDecl:
        overloads = [
            cel.Overload(f"{name}_{number}", result, parameters, is_member, body)
            for number, parameters in enumerate(forms)
        ]
        return cel.FunctionDecl(name, overloads)

    yield declare("quantity", False, BOXED, _quantity, [text])
    yield declare("isQuantity", False, truth, _succeeds(_quantity), [text])
    yield declare("sign", False, whole, lambda a: _sign(_nano(a)), one)
    yield declare("add", True, BOXED, lambda a, b: box_quantity(_nano(a) + _nano(b)), two, with_int)
    yield declare("sub", True, BOXED, lambda a, b: box_quantity(_nano(a) - _nano(b)), two, with_int)
    yield declare("asInteger", True, whole, _as_integer, one)
    yield declare(
        "isInteger", True, truth, lambda a: _succeeds(_as_integer)(box_quantity(_nano(a))), one
    )
    yield declare("asApproximateFloat", True, cel.Type.DOUBLE, lambda a: _nano(a) / NANO, one)

    yield declare("semver", False, BOXED, box_version, [text], [text, truth])
    yield declare("isSemver", False, truth, _succeeds(box_version), [text], [text, truth])
    yield declare("major", True, whole, lambda a: _version(a).major, one)
    yield declare("minor", True, whole, lambda a: _version(a).minor, one)
    yield declare("patch", True, whole, lambda a: _version(a).patch, one)

    yield declare("compareTo", True, whole, _compare, two)
    yield declare("isGreaterThan", True, truth, lambda a, b: _compare(a, b) > 0, two)
    yield declare("isLessThan", True, truth, lambda a, b: _compare(a, b) < 0, two)


_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$")
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"')


@cache
def _environment() -> cel.Env:
    def by_name(value: cel.Type) -> cel.Type:
        return cel.Type.Map(cel.Type.STRING, value)

    return cel.NewEnv(
        variables={
            "device": by_name(cel.Type.DYN),
            "device.driver": cel.Type.STRING,
            "device.attributes": by_name(by_name(cel.Type.DYN)),
            "device.capacity": by_name(by_name(BOXED)),
            "device.allowMultipleAllocations": cel.Type.BOOL,
        },
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=list(declarations()),
    )


class Program:
    """A compiled expression. Compiling and evaluating raise ValueError on failure."""

    def __init__(self, expression: str) -> None:
        expression = without_presence_tests(expression)
        try:
            # Compile it as written first, so that a message points at the user's own text.
            result = _environment().compile(expression).return_type()
            self._compiled = _environment().compile(with_empty_domains(expression))
        except RuntimeError as error:
            raise ValueError(_plainly(error)) from None
        if result not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError(f"must evaluate to bool, not {result.name().lower()}")

    def matches(self, description: Description) -> bool:
        device = _to_cel(description)
        data = {"device": device} | {f"device.{field}": value for field, value in device.items()}
        try:
            result = self._compiled.eval(data=data)
            kind, value = result.type(), result.value()
        except RuntimeError as error:
            raise ValueError(_plainly(error)) from None
        if kind == cel.Type.ERROR:  # The library returns an error as a truthy value.
            raise ValueError(_plainly(value))
        if kind != cel.Type.BOOL:
            name = kind.name().lower()
            raise ValueError(f"CEL result of type {name} could not be converted to bool")
        return bool(value)


def _plainly(error: object) -> str:
    message = _STATUS.sub("", str(error).partition("\n")[0]).removesuffix(" (in container '')")
    if missing := _MISSING_KEY.fullmatch(message):
        return f"no such key: {missing[1]}"
    return "no such overload" if message.startswith("No matching overloads") else message


def _to_cel(description: Description) -> dict[str, Any]:
    attributes: dict[str, dict[str, object]] = {}
    capacity: dict[str, dict[str, object]] = {}
    for qualified, attribute in description.attributes:
        domain, _, name = qualified.partition("/")
        attributes.setdefault(domain, {})[name] = _attribute_to_cel(qualified, attribute)
    for published, amount in description.capacity:
        domain, _, name = qualify(published, description.driver).partition("/")
        capacity.setdefault(domain, {})[name] = box_quantity(amount.value)
    return {
        "driver": description.driver,
        "attributes": attributes,
        "capacity": capacity,
        "allowMultipleAllocations": description.shareable,
    }


def _attribute_to_cel(name: str, attribute: Attribute) -> object:
    if isinstance(attribute.value, str) and "\0" in attribute.value:
        # The library would cut the string at the NUL, and so take it for another one.
        raise ValueError(f"attribute {name} holds a NUL, which py-scheduler cannot evaluate")
    return box_version(str(attribute.value)) if attribute.type == "version" else attribute.value
