"""Picks cases by patterns of their ids, as `--only` does."""

import re
from collections.abc import Sequence
from fnmatch import translate
from itertools import groupby

from bench.errors import InputError
from bench.text import listed, printable, quote


def select(ids: Sequence[str], patterns: Sequence[str], flag: str = "--only") -> list[int]:
    """Returns the positions, in order, of the ids that any pattern picks. No pattern picks all.

    A pattern that picks nothing is an error, whose message names the `flag` that it came with.
    """
    if not patterns:
        return list(range(len(ids)))
    framed = _framed(ids)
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
            f"{flag} {listed(unmatched)} matches no case. Give some part of a case's id{example}"
        )
    return sorted(picked)


def short_pattern(case_id: str, ids: Sequence[str]) -> str:
    """Returns a pattern that picks only this one of the ids, such as `stem/*/GEMM`.

    It leaves out the parts that all ids of the layer share. If the rest would pick another case
    too, it is the whole id.
    """
    layer, *parts = case_id.split("/")
    rivals = (set(each.split("/")) for each in ids if each.startswith(f"{layer}/"))
    shared = set(parts).intersection(*rivals)
    words = [layer]
    for is_shared, run in groupby(parts, shared.__contains__):
        words += ["*"] if is_shared else run
    pattern = "/".join(words).removesuffix("/*")
    picked = _matches(_framed(ids), pattern.casefold())
    return pattern if [ids[index] for index in picked] == [case_id] else case_id


def _framed(ids: Sequence[str]) -> list[str]:
    return [f"/{each.casefold()}/" for each in ids]


def _matches(framed: Sequence[str], pattern: str) -> list[int]:
    """Tries ever looser readings of a pattern, and returns what the first that fits picks."""
    if not pattern.strip():
        return []
    parts = f"/{pattern}/"
    readings = [
        rf"{re.escape(parts)}\Z",
        f".*{re.escape(parts)}",
        f".*{re.escape(pattern)}",
        translate(f"*{parts}*"),
        translate(f"*{pattern}*"),
    ]
    head, _, tail = pattern.partition("..")
    if head and tail:  # A screen cuts the middle out of a long id in this way.
        readings.append(f".*{re.escape(head)}.*{re.escape(tail)}")
    for reading in readings:
        match = re.compile(reading).match
        if found := [index for index, each in enumerate(framed) if match(each)]:
            return found
    return []
