"""Cuts a cuDNN API log into records, and a record into nested fields."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bench.config.faults import Invalid

_OPENING = "! CuDNN (v"
_CLOSING = "i! Time:"
_MAX_RECORD_LENGTH = 4 << 20
_HEADER = re.compile(r"I! CuDNN \(v[\d ]{1,20}\) function (\w{1,80})\(\) called:")
# Whatever collected the output may have put a time stamp before each line.
_FIELD = re.compile(r"i!([ \t]+)([^:\n]{0,80}):[ \t]*(?:type=([^;:\n]*))?(?:; val=([^;\n]*);)?")
_ENUM_NUMBER = re.compile(r" \(-?\d+\)$")
_SIZES = re.compile(r"\[?\s*-?[0-9]{1,20}(\s*,\s*-?[0-9]{1,20})*\s*\]?")


@dataclass
class LogField:
    """A line of the form `name: type=T; val=V;`, with the lines that are indented under it."""

    name: str
    type: str = ""
    value: str = ""
    children: list["LogField"] = field(default_factory=list)

    def find(self, *names: str) -> "LogField | None":
        """Returns the first child with one of these names, or None."""
        return next((child for child in self.children if child.name in names), None)

    def child(self, *names: str) -> "LogField":
        """Returns the first child with one of these names. Raises Invalid if it is missing."""
        found = self.find(*names)
        if found is None or not (found.value or found.children):
            raise Invalid(f"its record has no {names[0]}, so it may be cut short")
        return found

    def word(self, *names: str) -> str:
        """Returns a child's value, without the number that follows an enum's name."""
        return _ENUM_NUMBER.sub("", self.child(*names).value)

    def sizes(self, name: str) -> tuple[int, ...]:
        """Returns a child's number, or its list of numbers."""
        value = self.child(name).value
        if not _SIZES.fullmatch(value):
            raise Invalid(f"its {name} is empty or not numbers")
        return tuple(map(int, value.strip("[]").split(",")))

    def walk(self) -> Iterator["LogField"]:
        """Yields this field and all that are under it, in the log's order."""
        waiting = [self]
        while waiting:
            current = waiting.pop()
            yield current
            waiting += reversed(current.children)


def is_log(text: str) -> bool:
    """Tells whether a log record of any severity opens in this text."""
    return _OPENING in text


def whole_records(chunks: Iterable[str]) -> Iterator[str]:
    """Yields the same text, cut only between records. Memory does not grow with the log."""
    held = ""
    for chunk in chunks:
        text = held + chunk
        cut = text.rfind(_OPENING) - 1
        if cut < 0 or len(text) - cut > _MAX_RECORD_LENGTH:
            cut = max(0, len(text) - len(_OPENING))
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
        following = text.find(_OPENING, start)
        end = len(text) if following < 0 else following
        closing = text.find(_CLOSING, start, end)
        yield header[1], text[start : end if closing < 0 else closing].rpartition("\n")[0]


def parse(body: str) -> LogField:
    """Nests a record's fields by indentation, since names such as `strideA` occur twice."""
    root = LogField("")
    open_fields = [(0, root)]
    for indent, name, kind, value in _FIELD.findall(body):
        depth = len(indent.expandtabs(4))
        while open_fields[-1][0] >= depth:
            open_fields.pop()
        entry = LogField(name, kind.strip(), value)
        open_fields[-1][1].children.append(entry)
        open_fields.append((depth, entry))
    return root
