"""Resource quantities as integers: millicores for cpu, whole units for the rest."""

import re
from functools import lru_cache
from typing import TypeAlias

from scheduler.model.wire import UnreadableError

Quantity: TypeAlias = str | int | float
ResourceList: TypeAlias = dict[str, Quantity]

CPU = "cpu"
MEMORY = "memory"
EPHEMERAL_STORAGE = "ephemeral-storage"
PODS = "pods"

# This is 64Pi. Scores multiply an amount by 100, and the result must stay within int64.
MAX_AMOUNT = 2**56
MAX_LENGTH = 256
NANO = 10**9

_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"(?P<sign>[+-]?)(?=\.?\d)(?P<whole>\d*)(?:\.(?P<fraction>\d*))?"
    r"(?:[eE](?P<exponent>[+-]?\d+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]|))",
    re.ASCII,
)


def parse_milli(quantity: Quantity) -> int:
    """The quantity in thousandths, rounded away from zero as the API server does."""
    return _parse(_text(quantity), 3, MAX_AMOUNT)


def parse_nano(quantity: Quantity) -> int:
    """The quantity in billionths, which is all the precision that Kubernetes keeps."""
    return _parse(_text(quantity), 9, 10**31)


def _text(quantity: Quantity) -> str:
    text = str(quantity).strip()
    if len(text) > MAX_LENGTH:
        raise UnreadableError(f"a quantity is longer than {MAX_LENGTH} characters")
    return text


@lru_cache(maxsize=4096)
def _parse(text: str, places: int, largest: int) -> int:
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise UnreadableError(f"{text!r} is not a quantity")
    fraction, suffix = match["fraction"] or "", match["suffix"]
    digits = int(match["whole"] + fraction) * _BINARY.get(suffix, 1)
    exponent = int(match["exponent"] or _DECIMAL.get(suffix, 0)) + places - len(fraction)
    # Beyond these bounds the result no longer changes, and 1e999999999 would take minutes.
    exponent = max(-2 * MAX_LENGTH, min(exponent, 40))
    scaled: int = digits * 10**exponent if exponent >= 0 else -(-digits // 10**-exponent)
    scaled = min(scaled, largest * 10**places)
    return -scaled if match["sign"] == "-" else scaled


def format_nano(nano: int) -> str:
    """An exact quantity in the largest unit that divides it."""
    units = {unit: 10 ** (9 + power) for unit, power in _DECIMAL.items()}
    units |= {unit: size * NANO for unit, size in _BINARY.items()}
    return _in_largest_unit(nano, units) if nano else "0"


def _in_largest_unit(amount: int, units: dict[str, int]) -> str:
    unit = max((unit for unit in units if amount % units[unit] == 0), key=units.__getitem__)
    return f"{amount // units[unit]}{unit}"


def to_amount(resource: str, milli: int) -> int:
    if milli < 0:
        raise UnreadableError(f"the quantity of {resource} is negative")
    return min(milli if resource == CPU else -(-milli // 1000), MAX_AMOUNT)


def parse_amount(resource: str, quantity: Quantity) -> int:
    return to_amount(resource, parse_milli(quantity))


def format_amount(resource: str, amount: int) -> str:
    """An amount as people write it, and exact: `1500m`, `2Gi`, `500M`."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and (resource in (MEMORY, EPHEMERAL_STORAGE, "storage") or is_hugepages(resource)):
        units = {**_BINARY, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "": 1}
        return _in_largest_unit(amount, units)
    return str(amount)


def is_hugepages(resource: str) -> bool:
    return resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
