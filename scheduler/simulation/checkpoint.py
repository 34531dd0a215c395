"""Saves an object with everything mutable that it holds, and restores it in place."""

from collections import deque
from enum import Enum
from typing import Any

from msgspec import Struct


class Checkpoint:
    """It finds the state by walking the object, so a new field needs no code here.

    It enters dicts, lists, sets, deques, mutable Structs and instances of this package's classes,
    except those of the types in `skip`. It takes everything else, tuples included, for a value.
    """

    def __init__(self, root: object, skip: tuple[type, ...]) -> None:
        self._saved: dict[int, tuple[Any, Any]] = {}
        found: list[Any] = [root]
        while found:
            each = found.pop()
            if id(each) in self._saved or isinstance(each, (str, int, float, tuple, Enum, *skip)):
                continue
            if isinstance(each, dict):
                self._saved[id(each)] = each, list(each.items())
                found += each.values()
            elif isinstance(each, list | set | deque):
                self._saved[id(each)] = each, list(each)
                found += each
            elif isinstance(each, Struct):
                if not each.__struct_config__.frozen:
                    fields = {name: getattr(each, name) for name in each.__struct_fields__}
                    self._saved[id(each)] = each, fields
                    found += fields.values()
            elif type(each).__module__.startswith("scheduler."):
                found.append(vars(each))

    def restore(self) -> None:
        for each, contents in self._saved.values():
            if isinstance(each, Struct):
                for name, value in contents.items():
                    setattr(each, name, value)
                continue
            each.clear()
            if isinstance(each, dict):
                for key, value in contents:
                    each[key] = value
            elif isinstance(each, set):
                each.update(contents)
            else:
                each.extend(contents)
