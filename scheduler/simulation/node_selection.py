"""The nodes that `--without` names."""

import re
from collections.abc import Collection

from scheduler.inputs.errors import InputError
from scheduler.model.selectors import Operator, Requirement, Selector
from scheduler.model.wording import closest, quoted, some_of
from scheduler.simulation.state import Nodes

_COMMA = re.compile(r",(?![^(]*\))")
_REQUIREMENT = re.compile(
    r"!\s*(?P<absent>[\w./-]+)|(?P<key>[\w./-]+)(?:"
    r"\s*(?P<sign>==|=|!=|>|<)\s*(?P<value>[\w.-]*)"
    r"|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?",
    re.ASCII,
)
_OPERATORS: dict[str, Operator] = {
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


def parse_selector(text: str) -> Selector:
    """Returns a label selector as `kubectl get -l` takes it."""
    requirements = set()
    for part in _COMMA.split(text):
        match = _REQUIREMENT.fullmatch(part.strip())
        if not match:
            raise InputError(
                f"{quoted(text)} names no node, and is not a label selector such as "
                "topology.kubernetes.io/zone=b or 'pool in (spot, gpu)'"
            )
        if match["absent"]:
            requirements.add(Requirement(match["absent"], "DoesNotExist"))
        elif operator := match["sign"] or match["word"]:
            values = map(str.strip, (match["value"] or match["values"] or "").split(","))
            requirements.add(Requirement(match["key"], _OPERATORS[operator], frozenset(values)))
        else:
            requirements.add(Requirement(match["key"], "Exists"))
    return Selector(frozenset(requirements))


def select_nodes(arguments: Collection[str], nodes: Nodes) -> list[str]:
    """Each argument is a node's name or a selector. One that matches no node is an error."""
    mask = nodes.named(arguments)
    for text in (each for each in arguments if each not in nodes):
        selected = nodes.selected_by(parse_selector(text))
        if not selected.any():
            raise InputError(f"{text} matches no node{_hint(text, nodes)}")
        mask |= selected
    return nodes.names(mask)


def _hint(text: str, nodes: Nodes) -> str:
    key = min(requirement.key for requirement in parse_selector(text).requirements)
    if values := sorted(nodes.label(key).code_of):
        return f": {key} is one of {some_of(values, 6)}"
    return label_hint(key, nodes)


def label_hint(key: str, nodes: Nodes) -> str:
    keys = sorted({each for node in nodes for each in node.labels})
    prefixed = (each for each in keys if each.endswith(f"/{key}"))
    meant = max(prefixed, default=None) or closest(key, keys)
    return f": did you mean the label {meant}?" if meant else ""
