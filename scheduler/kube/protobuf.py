"""Replaces fields in an object's protobuf form, and leaves every other byte as it is."""

from collections.abc import Iterator, Sequence

CONTENT_TYPE = "application/vnd.kubernetes.protobuf"

# The server sends this prefix and then an envelope, whose second field is the object.
_PREFIX, _OBJECT = b"k8s\0", 2
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def with_field(document: bytes, path: Sequence[int], values: Sequence[bytes]) -> bytes:
    """`path` has the field numbers that lead from the object to a string or a repeated field."""
    return _PREFIX + _replaced(document.removeprefix(_PREFIX), (_OBJECT, *path), values)


def field(number: int, value: bytes) -> bytes:
    """Encodes a string or a nested message. A message is its fields, one after the other."""
    return _varint(number << 3 | _DELIMITED) + _varint(len(value)) + value


def _replaced(message: bytes, path: Sequence[int], values: Sequence[bytes]) -> bytes:
    wanted, *deeper = path
    fields = list(_fields(message))
    if deeper:
        nested = b"".join(value for number, value, _ in fields if number == wanted)
        values = [_replaced(nested, deeper, values)]
    others = b"".join(encoded for number, _, encoded in fields if number != wanted)
    return others + b"".join(field(wanted, value) for value in values)


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, its value, and its whole encoding."""
    end = 0
    while (start := end) < len(message):
        tag, at = _read_varint(message, start)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, end = _read_varint(message, at)
        elif wire_type == _DELIMITED:
            size, at = _read_varint(message, at)
            end = at + size
        else:
            end = at + _FIXED_SIZES[wire_type]
        yield number, message[at:end], message[start:end]


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """The number that starts at this offset, and the offset after it."""
    number = shift = 0
    while True:
        byte = message[at]
        number, shift, at = number | (byte & 0x7F) << shift, shift + 7, at + 1
        if byte < 0x80:
            return number, at


def _varint(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])
