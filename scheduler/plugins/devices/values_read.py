"""Which attributes' values a selector can depend on. A snapshot keeps these."""

import re

from scheduler.plugins.devices.expression_text import _PLAIN, _SKIPPED, find_reads

_DOMAIN = rf"device\s*\.\s*(?:attributes|capacity)\s*\[\s*{_PLAIN}\s*\]"
_BINDING = rf"\bcel\s*\.\s*bind\s*\(\s*(?P<variable>\w+)\s*,\s*(?P<bound>{_DOMAIN})\s*,"
_BINDINGS = re.compile(rf"{_SKIPPED}|{_BINDING}", re.DOTALL)
_MAP_USES = re.compile(
    rf"(?P<has_key>{_PLAIN}\s*in\s+(?:{_DOMAIN}|device\s*\.\s*\w+\b)(?!\s*[.[]))"
    rf"|{_SKIPPED}|{_BINDING}|\.\s*\??\s*\w+|(?P<name>\w+)",
    re.DOTALL,
)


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
