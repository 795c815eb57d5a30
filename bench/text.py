"""Puts other people's text into messages, so that it cannot act on whatever displays it."""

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


def _fits(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def _spelt_out(char: str) -> str:
    return char.encode("unicode_escape").decode("ascii")


def quote(text: str) -> str:
    """A user's text, fit for a message."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def closest(text: str, choices: Iterable[str], likeness: float = 0.7) -> str | None:
    """The choice that `text` may be a misspelling of."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(text[:_MAX_QUOTED].lower(), by_lower, n=1, cutoff=likeness)
    return by_lower[matches[0]] if matches else None


def suggest(text: str, choices: Iterable[str], aliases: Iterable[str] = ()) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    names = list(choices)
    match = closest(text, [*aliases, *names])
    return f"Did you mean {match}?" if match else f"Choose from {', '.join(names)}."
