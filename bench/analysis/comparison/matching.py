"""Pairs the cases of two runs."""

from collections import Counter, deque
from collections.abc import Sequence

from bench.errors import InputError
from bench.model.summary import CaseRecord
from bench.text import quote

Pair = tuple[CaseRecord | None, CaseRecord | None]


def check_unique_ids(records: Sequence[CaseRecord], source: str) -> None:
    """Two rows with one id may come from different runs, so neither can be preferred."""
    for case_id, count in Counter(record.id for record in records).items():
        if count > 1:
            raise InputError(
                f"{source} holds the case {quote(case_id)} {count} times. Keep one of its rows, "
                "or put all of their repeats into one."
            )


def match_cases(old: Sequence[CaseRecord], new: Sequence[CaseRecord]) -> list[Pair]:
    """By id. Of what is left, cases that differ only in their layer's name are paired in order."""
    old_by_id = {record.id: record for record in old}
    new_ids = {record.id for record in new}
    spare: dict[str, deque[CaseRecord]] = {}
    for record in old:
        if record.id not in new_ids:
            spare.setdefault(_without_layer(record), deque()).append(record)

    pairs: list[Pair] = []
    for record in new:
        partner = old_by_id.get(record.id)
        if partner is None and (candidates := spare.get(_without_layer(record))):
            partner = candidates.popleft()
        pairs.append((partner, record))
    return pairs + [(record, None) for records in spare.values() for record in records]


def _without_layer(record: CaseRecord) -> str:
    # The input's shape is added because an id written by hand may not hold it.
    return f"{record.input}{record.id.removeprefix(f'{record.layer}/')}"
