"""A wrapper of the CEL library, which turns its error values into exceptions.

Only `selectors.py` imports this module, when it first compiles an expression.
"""

import re
from functools import cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

from scheduler.model.devices.slices import Attribute, Description, qualify
from scheduler.plugins.devices.cel_values import BOXED, box_quantity, box_version, declarations
from scheduler.plugins.devices.expression_text import with_empty_domains, without_presence_tests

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
            # As written first, so that a message points at the user's own text.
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
        # The library would cut it there, and so take it for another string.
        raise ValueError(f"attribute {name} holds a NUL, which py-scheduler cannot evaluate")
    return box_version(str(attribute.value)) if attribute.type == "version" else attribute.value
