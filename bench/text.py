"""Words for messages: quoting, counting, listing, shortening and suggesting.

Other people's text goes through `printable` or `quote`, so that it cannot act on a terminal.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_MAX_QUOTED = 60

_ASCII_STAND_INS = {"µ": "u", "×": "x", "±": "+-", "→": "->", "–": "-", "−": "-", "─": "-"}
_ASCII_STAND_INS |= dict(zip("▁▂▃▄▅▆▇█▓▒░·", "_.-=+*%#H:c.", strict=True))


def printable(text: str) -> str:
    """Spells out control characters, line breaks and direction overrides: `\\x1b`, `\\n`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _spelt_out(char) for char in text)


def encodable(text: str, encoding: str) -> str:
    """Replaces each character that the encoding lacks."""
    if text.isascii() or _fits(text, encoding):
        return text
    return "".join(
        char if _fits(char, encoding) else _ASCII_STAND_INS.get(char) or _spelt_out(char)
        for char in text
    )


def quote(text: str) -> str:
    """Puts a user's text in quotes for a message, escaped and cut short if it is long."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def elide(text: str, width: int | None) -> str:
    """Cuts the middle out of a long name, since it takes both ends to tell variants apart."""
    if width is None or len(text) <= width:
        return text
    tail = (width - 2) // 4
    return f"{text[: width - 2 - tail]}..{text[-tail:]}"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Returns the form of a noun that suits a count. `nouns` gives an irregular plural."""
    return noun if count == 1 else nouns or f"{noun}s"


def counted(count: int, noun: str, nouns: str | None = None) -> str:
    """Returns a count with its noun, such as `1 case` or `1,200 cases`."""
    return f"{count:,} {plural(count, noun, nouns)}"


def listed(names: Iterable[str], conjunction: str = "and", *, most: int | None = None) -> str:
    """Joins names as `a, b and c`, giving each once. There must be at least one.

    Names past the first `most` are only counted, as in `a, b and 5 more`. A single extra name is
    still given, since it takes no more room than "1 more".
    """
    shown = list(dict.fromkeys(names))
    if most is not None and len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    *rest, last = shown
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def natural_order(name: str) -> list[str | int]:
    """Returns a sort key that puts run9 before run10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def closest(text: str, choices: Iterable[str], likeness: float = 0.7) -> str | None:
    """Returns the choice that `text` may be a misspelling of, or None."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(text[:_MAX_QUOTED].lower(), by_lower, n=1, cutoff=likeness)
    return by_lower[matches[0]] if matches else None


def suggest(text: str, choices: Iterable[str], aliases: Iterable[str] = ()) -> str:
    """Returns a sentence that offers the nearest choice, or else all of them."""
    names = list(choices)
    match = closest(text, [*aliases, *names])
    return f"Did you mean {match}?" if match else f"Choose from {', '.join(names)}."


def _fits(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def _spelt_out(char: str) -> str:
    return char.encode("unicode_escape").decode("ascii")


def in_words(name: str) -> str:
    """Returns a name from JSON, such as `host_work`, as people write it."""
    return name.replace("_", " ")
