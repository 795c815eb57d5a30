"""Lines two runs up: pairs their cases, and lists how their machines differ."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bench.errors import InputError
from bench.model.machine import HARDWARE, VERSIONS
from bench.model.summary import CaseRecord, Summary
from bench.text import quote

Differences = Mapping[str, tuple[Any, Any]]
Pair = tuple[CaseRecord | None, CaseRecord | None]


def check_unique_ids(records: Sequence[CaseRecord], source: str) -> None:
    """Refuses a run that holds an id twice, since neither of the two rows can be preferred."""
    for case_id, count in Counter(record.id for record in records).items():
        if count > 1:
            raise InputError(
                f"{source} holds the case {quote(case_id)} {count} times. Keep one of its rows, "
                "or put all of their repeats into one."
            )


def match_cases(old: Sequence[CaseRecord], new: Sequence[CaseRecord]) -> list[Pair]:
    """Pairs old and new cases by id. A case with no partner is paired with None.

    Leftover cases that differ only in their layer's name are paired in order, so that renaming a
    layer loses nothing.
    """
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


def machine_differences(old: Summary, new: Summary) -> Differences:
    """Returns the old and new value of each field that differs between two runs' machines.

    Hardware comes first, then versions, then the rest. A value of None is unknown.
    """
    before, after = _facts(old), _facts(new)
    fields = dict.fromkeys((*HARDWARE, *VERSIONS, *before, *after))
    values = {field: (before.get(field), after.get(field)) for field in fields}
    return {field: pair for field, pair in values.items() if pair[0] != pair[1]}


def hardware_fields(found: Differences) -> tuple[str, ...]:
    """Returns the differing fields that describe hardware and are known on both sides."""
    return tuple(field for field in HARDWARE if field in found and None not in found[field])


def refuse_simulated_with_real(runs: Iterable[tuple[str, Summary]]) -> None:
    """Refuses a mix of simulated and real runs. Each run comes with its name, for the error."""
    names = {summary.simulated: name for name, summary in runs}
    if len(names) > 1:
        raise InputError(
            f"{names[True]} is simulated and {names[False]} is not. Simulated times say nothing "
            "about a GPU: give only real runs, or only simulated ones."
        )


def _facts(summary: Summary) -> dict[str, Any]:
    environment = summary.environment
    # A run that was given no --board is named after its model or its device.
    named = summary.board not in (environment.get("model"), environment.get("device"))
    return environment | {"board": summary.board if named else None, "method": summary.method}
