"""Parses numbers, sizes, times and names as people type them."""

import re
import unicodedata
from decimal import Decimal

from bench.config.faults import Invalid
from bench.text import quote
from bench.units import exact_bytes, format_bytes

INT_MAX = 2**31 - 1
MAX_SIZE_BYTES = 1 << 50
MAX_NAME_LENGTH = 200

_WHOLE = re.compile(r"[+-]?[0-9]+(_[0-9]{3})*")
_MAX_DIGITS = 40
_LEAST_LIKELY_BYTES = 1 << 16  # No GPU has a workspace of so many MiB.
_QUANTITY = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})\s*([^\W\d]*)")

_BYTES_PER_UNIT = {"b": 1, "byte": 1, "bytes": 1} | {
    prefix + ending: 1024**power
    for power, prefix in enumerate("kmgt", start=1)
    for ending in ("", "b", "i", "ib")
}
_NS_PER_UNIT = {
    unit: scale
    for scale, units in (
        (1, "ns"),
        (10**3, "us usec \N{GREEK SMALL LETTER MU}s"),  # the micro sign folds to this letter
        (10**6, "ms msec"),
        (10**9, "s sec secs second seconds"),
        (60 * 10**9, "m min mins minute minutes"),
        (3600 * 10**9, "h hr hour hours"),
    )
    for unit in units.split()
}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


def whole(text: str, least: int = 1, most: int = INT_MAX) -> int:
    """Parses a whole number, which is always decimal: `010` is ten."""
    if not _WHOLE.fullmatch(text):
        advice = list_hint(text) or "Write decimal digits, such as 64."
        raise Invalid(f"{quote(text)} is not a whole number. {advice}")
    if len(text) > _MAX_DIGITS or not least <= int(text) <= most:
        raise Invalid(f"{quote(text)} is out of range. Give a number from {least} to {most}.")
    return int(text)


def size_bytes(text: str) -> int:
    """Parses a size. Every unit is binary, so 64MB, 64M and 64MiB are the same."""
    if re.fullmatch("[0-9]{1,16}", text) and int(text) >= _LEAST_LIKELY_BYTES:
        raise Invalid(
            f"{quote(text)} has no unit. Write {exact_bytes(int(text))} if it is bytes, or use one "
            "of B, KiB, MiB or GiB."
        )
    size = _quantity(text, _BYTES_PER_UNIT, "size", "MiB", "B, KiB, MiB or GiB, such as 64MiB")
    if size > MAX_SIZE_BYTES:
        raise Invalid(f"{quote(text)} is too large. Give at most {format_bytes(MAX_SIZE_BYTES)}.")
    return size


def time_ns(text: str) -> int:
    """Parses a length of time, such as `400ms`."""
    return _quantity(text, _NS_PER_UNIT, "time", "ms", "us, ms, s, min or h, such as 400ms")


def flag(text: str) -> bool:
    """Parses true or false, in any of their usual spellings."""
    if text.lower() not in _FLAGS:
        raise Invalid(f"{quote(text)} is neither true nor false. Write one of those.")
    return _FLAGS[text.lower()]


def free_name(text: str) -> str:
    """Accepts any text that can be shown on one line as a name."""
    if not text.strip() or len(text) > MAX_NAME_LENGTH:
        raise Invalid(f"it has {len(text)} characters. Give it 1 to {MAX_NAME_LENGTH}.")
    if not text.isprintable():
        for char in text:
            if unicodedata.category(char) in _CONTROL_CATEGORIES or _DIRECTION_CONTROLS.match(char):
                raise Invalid(f"it holds the control character {quote(char)}. Remove that.")
    return text


def list_hint(text: str) -> str | None:
    """Returns advice if the text looks like several values typed as one, or else None."""
    if re.fullmatch(r"[0-9]+,[0-9]+\s*[^\W\d]*", text):
        return "A number takes no comma, and several values go in brackets: [a, b]."
    return "Several values go in brackets: [a, b]." if re.search(r"\w\s*[,;+]", text) else None


def _quantity(text: str, scales: dict[str, int], kind: str, usual: str, units: str) -> int:
    match = _QUANTITY.fullmatch(text)
    unit = match[2].casefold() if match else ""
    if match is None or (unit and unit not in scales):
        advice = list_hint(text) or f"Write a number with {units}."
        raise Invalid(f"{quote(text)} is not a {kind}. {advice}")
    number = Decimal(match[1])
    if number == 0:
        return 0
    if not unit:
        raise Invalid(f"{quote(text)} has no unit. Write {text}{usual}, or use one of {units}.")
    if number * scales[unit] < 1:
        raise Invalid(f"{quote(text)} is too small a {kind} to count. Check the unit.")
    return int(number * scales[unit])
