"""`--only`: picks cases by their ids."""

import re
from collections.abc import Sequence
from fnmatch import translate

from bench.errors import InputError
from bench.text import printable, quote


def select(ids: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The positions, in order, of the ids that any pattern picks; with no pattern, of them all."""
    if not patterns:
        return list(range(len(ids)))
    framed = [f"/{each.casefold()}/" for each in ids]
    picked: set[int] = set()
    unmatched = []
    for pattern in patterns:
        exact = [index for index, each in enumerate(ids) if each == pattern]
        matches = exact or _matches(framed, pattern.casefold())
        picked.update(matches)
        if not matches:
            unmatched.append(quote(pattern))
    if unmatched:
        example = f", such as {printable(ids[0])}" if ids else ""
        raise InputError(
            f"--only {' and '.join(unmatched)} matches no case. "
            f"Give some part of a case's id{example}"
        )
    return sorted(picked)


def _matches(framed: Sequence[str], pattern: str) -> list[int]:
    """The narrowest reading of the pattern that picks anything decides."""
    if not pattern.strip():
        return []
    parts = f"/{pattern}/"
    readings = (
        rf"{re.escape(parts)}\Z",
        f".*{re.escape(parts)}",
        f".*{re.escape(pattern)}",
        translate(f"*{parts}*"),
        translate(f"*{pattern}*"),
    )
    for reading in readings:
        match = re.compile(reading).match
        if found := [index for index, each in enumerate(framed) if match(each)]:
            return found
    return []
