"""What can be told from the text of a selector, without evaluating it."""

import re
from typing import NamedTuple

_STRING = (
    r"""(?:[bB]?[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*")"""
    r"""|'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*")"""
)
_SKIPPED = rf"{_STRING}|//[^\n]*"
_PLAIN = r"""(?:'[\w./-]*'|"[\w./-]*")"""
_MAP = r"(?<![\w.])device\s*\.\s*(?P<map>attributes|capacity)\s*"

_BRACKETS = re.compile(rf"{_SKIPPED}|(?P<domain>{_MAP}\[\s*(?P<optional>\?)?)|[][]", re.DOTALL)
_PRESENCE_TESTS = re.compile(
    rf"{_SKIPPED}|(?P<test>(?<![\w.])has\s*\(\s*device\s*\.\s*"
    r"(?:driver|attributes|capacity|allowMultipleAllocations)\s*\))",
    re.DOTALL,
)
_READS = re.compile(
    rf"{_SKIPPED}"
    rf"|{_MAP}\[\s*\??\s*(?P<domain>{_PLAIN})\s*\]\s*"
    rf"(?:\.\s*\??\s*(?P<field>\w+)\b(?!\s*\()|\[\s*\??\s*(?P<key>{_PLAIN})\s*\])"
    r"|(?<![\w.])device\s*\.\s*(?:driver|allowMultipleAllocations)\b"
    r"|(?P<whole>\bdevice\b)",
    re.DOTALL,
)
_DOMAIN = rf"device\s*\.\s*(?:attributes|capacity)\s*\[\s*{_PLAIN}\s*\]"
_BINDING = rf"\bcel\s*\.\s*bind\s*\(\s*(?P<variable>\w+)\s*,\s*(?P<bound>{_DOMAIN})\s*,"
_BINDINGS = re.compile(rf"{_SKIPPED}|{_BINDING}", re.DOTALL)
_MAP_USES = re.compile(
    rf"(?P<has_key>{_PLAIN}\s*in\s+(?:{_DOMAIN}|device\s*\.\s*\w+\b)(?!\s*[.[]))"
    rf"|{_SKIPPED}|{_BINDING}|\.\s*\??\s*\w+|(?P<name>\w+)",
    re.DOTALL,
)


class Reads(NamedTuple):
    """The attributes and capacities that an expression names in full, by qualified name."""

    attributes: frozenset[str]
    capacity: frozenset[str]
    nothing_else: bool
    """False if it also takes a whole map, as `cel.bind` and comprehensions do."""


def find_reads(expression: str) -> Reads:
    attributes: set[str] = set()
    capacity: set[str] = set()
    nothing_else = True
    for match in _READS.finditer(expression):
        if match["whole"]:
            nothing_else = False
        elif match["map"]:
            name = match["field"] or match["key"][1:-1]
            named = capacity if match["map"] == "capacity" else attributes
            named.add(f"{match['domain'][1:-1]}/{name}")
    return Reads(frozenset(attributes), frozenset(capacity), nothing_else)


def without_presence_tests(expression: str) -> str:
    """Replaces `has(device.driver)` and its like by `true`, since a device has all its fields.

    The library would take the test for the field's value. Lines and columns stay as they were.
    """

    def rewrite(match: re.Match[str]) -> str:
        if not match["test"]:
            return match[0]
        return re.sub(r"\S", " ", match[0]).replace("    ", "true", 1)

    return _PRESENCE_TESTS.sub(rewrite, expression)


def find_values_read(expression: str) -> frozenset[str] | None:
    """The attributes whose values a verdict or its explanation can show. None if it may be any.

    A name without a domain stands for that name in every domain.
    """
    if (reads := find_reads(expression)).nothing_else:
        return reads.attributes
    # Two common ways to take a whole map still name all that they read: `cel.bind` and `in`.
    bound: dict[str, str] = dict(_BINDINGS.findall(expression))

    def rewrite(match: re.Match[str]) -> str:
        if match["variable"]:
            return "(" if bound[match["variable"]] == match["bound"] else match[0]
        if match["name"]:
            return bound.get(match["name"], match[0])
        return "true" if match["has_key"] else match[0]

    if (reads := find_reads(_MAP_USES.sub(rewrite, expression))).nothing_else:
        return reads.attributes.union(re.findall(r"\w+", expression))
    return None


def with_empty_domains(expression: str) -> str:
    """Makes a domain that a device lacks read as an empty map, as it does in Kubernetes.

    Filling the maps in would not do: `in` and `size()` must still see them as they are.
    """
    closers: list[str] = []

    def rewrite(match: re.Match[str]) -> str:
        if match["domain"]:
            closers.append("].or(optional.of({}))" if match["optional"] else "].orValue({})")
            return f"device.{match['map']}[?"
        if match[0] == "[":
            closers.append("]")
        return closers.pop() if match[0] == "]" else match[0]

    return _BRACKETS.sub(rewrite, expression)
