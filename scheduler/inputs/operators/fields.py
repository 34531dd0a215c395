"""Reads the fields that a WorkloadKind names, and records which ones it has read.

A snapshot keeps exactly those, so a description needs no list of what is safe to keep.
"""

from collections.abc import Iterable, Iterator
from math import prod
from typing import Any, NamedTuple

from scheduler.documents.document import FieldPath, field_name
from scheduler.inputs.manifest import dig
from scheduler.inputs.validation.checks import Check, Problem, integer, string
from scheduler.inputs.workload_kind import PATH, STEP, Number
from scheduler.kube.resources import Object

_count = integer(0)


class InvalidFieldError(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class PodPart(NamedTuple):
    """A field of the object that becomes a part of a pod template."""

    source: FieldPath
    target: FieldPath
    """Its place in the template. Empty if it is the whole template."""


class FieldReader:
    """Its methods raise `InvalidFieldError` for a value of the wrong type."""

    def __init__(self, body: Object) -> None:
        self.body = body
        self.place: FieldPath = ()
        """Where a path starts if it begins with a dot."""
        self.read: dict[FieldPath, bool] = {}
        """Each field that was read, and whether its value mattered, or only that it is set."""
        self.pod_parts: list[PodPart] = []

    def find(self, name: str, reads_value: bool = False) -> list[FieldPath]:
        """The fields that a path matches and that are set."""
        found = [self.place if name.startswith(".") else ()]
        for key, bracketed in STEP.findall(name):
            found = [each for path in found for each in self._step(path, key or bracketed)]
        for path in found:
            self.read[path] = reads_value or self.read.get(path, False)
        return found

    def _step(self, path: FieldPath, step: str) -> Iterator[FieldPath]:
        held = dig(self.body, *path)
        field, selects, wanted = step.partition("=")
        if step != "*" and not selects:
            if dig(held, step) is not None:
                yield (*path, step)
            return
        if held is not None and not isinstance(held, dict | list):
            fix = "Check the indentation."
            raise InvalidFieldError(Problem(path, "must be a list or a mapping", fix))
        for key in range(len(held)) if isinstance(held, list) else held or ():
            if not selects:
                yield (*path, key)
            elif dig(held, key, field) == wanted:
                self.read[*path, key, field] = True
                yield (*path, key)

    def values(self, name: str, check: Check = string) -> list[Any]:
        return [self._checked(path, check) for path in self.find(name, reads_value=True)]

    def text(self, *names: str) -> str:
        """The first of these fields that is set."""
        return next((value for name in names for value in self.values(name) if value), "")

    def first_that_holds(self, conditions: Iterable[str]) -> str | None:
        """Names the field by which one of the conditions holds, and its value if that counts."""
        for condition in conditions:
            name = PATH.match(condition)[0]  # type: ignore[index]
            wanted = condition[len(name) + 1 :].lower().split("|")
            for path in self.find(name, reads_value=name != condition):
                value = dig(self.body, *path)
                if name == condition and value not in (False, "", []):
                    return field_name(path)
                if name != condition and str(value).lower() in wanted:
                    return f"{field_name(path)}: {value}"
        return None

    def number(self, number: Number | None) -> int | None:
        """None if it depends only on fields that are not set."""
        if number is None or isinstance(number, int):
            return number
        if isinstance(number, str):
            return next(map(int, self.values(number, _count_or_digits)), None)
        if number.when and not self.first_that_holds(number.when):
            return None
        operands = number.first or number.min or number.max or number.sum or number.product
        known = [value for value in map(self.number, operands) if value is not None]
        if not known or number.first:
            return next(iter(known), None)
        combine = min if number.min else max if number.max else sum if number.sum else prod
        return int(combine(known))

    def pod_part(self, name: str, *target: str | int) -> Any:
        """The value of a field that goes into a pod template, or None."""
        for path in self.find(name)[:1]:
            self.pod_parts.append(PodPart(path, target))
            return dig(self.body, *path)
        return None

    def _checked(self, path: FieldPath, check: Check) -> Any:
        value = dig(self.body, *path)
        for problem in check(value):
            raise InvalidFieldError(problem.under(*path))
        return value


def _count_or_digits(value: Any) -> list[Problem]:
    """Annotations and Spark's settings hold numbers as strings."""
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 11
    return [*_count(int(value) if is_digits else value)]


def nested(path: FieldPath, value: Any) -> Any:
    """The smallest structure that holds a value at a path. An index stands for a list of one."""
    for step in reversed(path):
        value = [value] if isinstance(step, int) else {step: value}
    return value
