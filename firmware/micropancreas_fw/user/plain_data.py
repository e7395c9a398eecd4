"""None, numbers, text, and lists, tuples, dictionaries and sets of those, to bytes and back."""

from struct import calcsize, pack, unpack_from

from ..viper import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

# Each value opens with its place here. bool comes before int, of which it may be a kind.
_KINDS = (type(None), bool, int, float, str, list, tuple, dict, set)
_NUMBERS = {bool: "<B", int: "<q", float: "<d"}
_COUNT = "<H"
_INTEGER_LIMIT = 1 << 63


def to_bytes(value: "Any", most_bytes: int) -> "bytes | None":
    """None if the value is not plain data, or is too large."""
    data = bytearray()
    try:
        _write(value, data, most_bytes)
    except (ValueError, RuntimeError):  # The second is from a list that holds itself.
        return None
    return bytes(data) if len(data) <= most_bytes else None


def from_bytes(data: bytes, at: int = 0) -> "tuple[Any, int]":
    """The value that starts at `at`, and where it ends."""
    kind: Any = _KINDS[data[at]]
    at += 1
    if kind is _KINDS[0]:
        return None, at
    layout = _NUMBERS.get(kind, _COUNT)
    (number,) = unpack_from(layout, data, at)
    at += calcsize(layout)
    if kind in _NUMBERS:
        return kind(number), at
    if kind is str:
        return data[at : at + number].decode(), at + number
    items = []
    for _ in range(number):
        item, at = from_bytes(data, at)
        items.append(item)
    return kind(items), at


def _write(value: "Any", data: bytearray, most_bytes: int) -> None:
    # A subclass, such as a named tuple, would come back as something else.
    kind: Any = float if isinstance(value, float) else type(value)
    if kind is int and not -_INTEGER_LIMIT <= value < _INTEGER_LIMIT:
        raise ValueError
    data.append(_KINDS.index(kind))
    if kind in _NUMBERS:
        data.extend(pack(_NUMBERS[kind], value))
    elif value is not None:
        items = value.encode() if kind is str else list(value.items()) if kind is dict else value
        if len(data) + len(items) > most_bytes:
            raise ValueError
        data.extend(pack(_COUNT, len(items)))
        if kind is str:
            data.extend(items)
        else:
            for item in items:
                _write(item, data, most_bytes)
