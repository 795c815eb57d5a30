"""Counts the entries of a model's graph in its bytes, before protobuf builds any of them.

An empty node takes two bytes in a file and over a hundred in memory.
"""

from collections.abc import Iterator
from itertools import islice

_GRAPH_FIELD = 7
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_MOST_VARINT_BYTES = 10


def has_more_entries(data: bytes, most: int) -> bool:
    """Tells whether a model and its graph have over so many fields, as far as they are sound."""
    count = 0
    for number, content in _fields(memoryview(data)):
        inner = _fields(content) if number == _GRAPH_FIELD else ()
        count += 1 + sum(1 for _ in islice(inner, most))
        if count > most:
            return True
    return False


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in (_VARINT, _DELIMITED):
            value, at = _varint(message, at)
            size_bytes = value if wire_type == _DELIMITED else 0
        elif wire_type in _FIXED_BYTES:
            size_bytes = _FIXED_BYTES[wire_type]
        else:
            return
        yield number, message[at : at + size_bytes]
        at += size_bytes


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """Returns a number and where it ends."""
    value = 0
    for place, byte in enumerate(message[start : start + _MOST_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    return 0, len(message)
