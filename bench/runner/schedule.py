"""Decides which cases a sweep times beyond the rounds that every case gets.

Each decision follows from the rows alone, so a resumed run goes on as the first would have.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from bench.analysis.choice import Choice, choose, own_pick, preference
from bench.analysis.contest import kernels_run, surely_slower
from bench.analysis.groups import Entry, Group, fastest, group_cases, partition
from bench.model.summary import CaseRecord

QUICK_REPEATS = 3  # With two, the noise is too wide to settle anything.
CLEAR_LOSS = 0.10  # After its first repeat, --quick drops a case that is this much slower.


def wanting_more(records: Iterable[CaseRecord], *, quick: bool) -> set[str]:
    """Returns the ids of the timed cases that need another repeat, and may have one."""
    return {
        entry.record.id
        for group in group_cases(records)
        if (choice := choose(group))
        for entry in _wanting_more(group, choice, quick)
        if len(entry.record.repeats) < entry.record.sampling.most_repeats
    }


def _wanting_more(group: Group, choice: Choice, quick: bool) -> Iterator[Entry]:
    for entry in _shortlist(group) if quick else group.times:
        record, repeats = entry.record, entry.record.sampling.repeats
        wanted = min(repeats, QUICK_REPEATS) if quick else repeats
        if len(record.repeats) - record.disturbed_repeats < wanted:
            yield entry
    if not choice.certain:
        yield from _one_of_each(group, choice.contenders)


def _shortlist(group: Group) -> list[Entry]:
    """Returns the cases that --quick goes on with: cuDNN's own pick, and all that may yet win."""
    leader = fastest(group.times)
    close = (each for each in group.times if not surely_slower(each, leader, CLEAR_LOSS))
    pick = own_pick(group)
    return [*_one_of_each(group, close), *([pick] if pick else [])]


def _one_of_each(group: Group, entries: Iterable[Entry]) -> list[Entry]:
    """Keeps one of the cases that ran the same kernels, since it speaks for the others."""
    twins = partition(entries, kernels_run).values()
    return [min(each, key=partial(preference, group)) for each in twins]
