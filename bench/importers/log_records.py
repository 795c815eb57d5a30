"""Cuts a cuDNN API log into records, and a record into operations and their descriptors.

Loggers put their own prefix before each line, and web pages lose the indentation. So a field is
recognised by its `name: type=` alone, and is placed by its name.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bench.config.faults import Invalid
from bench.files.kinds import LOG_OPENING

MAX_RECORD_LENGTH = 4 << 20

_CLOSING = "i! Time:"
_HEADER = re.compile(r"CuDNN \(v[\d ]{1,20}\) function (\w{1,80})\(\) called:")
_FIELD = re.compile(
    r"\b(\w{1,80}):\s{1,9}type=([^;:\n]{0,200})(?:;\s{0,9}val=([^;\n]{0,400});|(:))"
)
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
_ENUM_NUMBER = re.compile(r"\s\(-?\d+\)$")
_SIZES = re.compile(r"\[?\s*-?[0-9]{1,20}(\s*,\s*-?[0-9]{1,20})*\s*\]?")
_OPERATION = "CUDNN_BACKEND_OPERATION_"
# These belong to the call. Any other value belongs to the descriptor that was opened last.
_OF_THE_CALL = {
    *("algo", "workSpaceSizeInBytes", "alpha1", "alpha2", "beta"),
    *("operation", "enable_tf32", "status"),
}


@dataclass
class LogField:
    """A call, an operation or a descriptor with its fields, or one field with its value."""

    name: str
    type: str = ""
    value: str = ""
    children: list["LogField"] = field(default_factory=list)

    def find(self, *names: str) -> "LogField | None":
        """Returns the first child with one of these names and some content, or None."""
        named = (child for child in self.children if child.name in names)
        return next((child for child in named if child.value or child.children), None)

    def child(self, *names: str) -> "LogField":
        """Returns the first child with one of these names. Raises Invalid if it is missing."""
        found = self.find(*names)
        if found is None:
            raise Invalid(f"its record has no {names[0]}, so it may be cut short")
        return found

    def word(self, *names: str) -> str:
        """Returns a child's value, without the number that follows an enum's name."""
        return _ENUM_NUMBER.sub("", self.child(*names).value)

    def says(self, name: str, word: str) -> bool:
        """Tells whether a child is there and has this value."""
        return self.find(name) is not None and self.word(name) == word

    def sizes(self, name: str) -> tuple[int, ...]:
        """Returns a child's number, or its list of numbers."""
        value = self.child(name).value
        if not _SIZES.fullmatch(value):
            raise Invalid(f"its {name} is empty or not numbers")
        return tuple(map(int, re.findall("-?[0-9]+", value)))


def whole_records(chunks: Iterable[str]) -> Iterator[str]:
    """Yields the same text, cut only between records. Memory does not grow with the log."""
    held = ""
    for chunk in chunks:
        text = held + chunk
        cut = text.rfind(LOG_OPENING)
        if cut < 0 or len(text) - cut > MAX_RECORD_LENGTH:
            cut = len(text) if cut >= 0 else max(0, len(text) - len(LOG_OPENING))
        yield text[:cut]
        held = text[cut:]
    yield held


def calls(text: str, functions: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields the function and the body of each record of a call to one of these functions."""
    wanted = frozenset(functions)
    for header in _HEADER.finditer(text):
        if header[1] not in wanted:
            continue
        start = header.end()
        following = text.find(LOG_OPENING, start)
        end = len(text) if following < 0 else following
        closing = text.find(_CLOSING, start, end)
        yield header[1], text[start : end if closing < 0 else closing]


def without_particulars(body: str) -> str:
    """Drops what differs between two calls of one layer: addresses, and a logger's prefixes."""
    if body.startswith("\ni!"):
        return _ADDRESS.sub("", body)
    return "\n".join(found[0] for found in _FIELD.finditer(body))


def parse(body: str) -> LogField:
    """Returns a call, whose children are its values, its descriptors and its backend operations."""
    call = owner = descriptor = LogField("")
    for name, kind, value, opens in _FIELD.findall(body):
        entry = LogField(name, kind.strip(), value)
        if opens and entry.type.startswith(_OPERATION):
            call.children.append(entry)
            owner = descriptor = entry
        elif opens:
            owner.children.append(entry)
            descriptor = entry
        else:
            (owner if name in _OF_THE_CALL else descriptor).children.append(entry)
    return call
