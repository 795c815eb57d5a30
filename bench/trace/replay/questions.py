"""Turns a user's own question, from --without and --faster, into an edit of the graph."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bench.errors import InputError
from bench.model.columns import Ints, Mask, rows_where
from bench.model.timeline import HostSpans, RangeKind, Spans
from bench.text import counted, elide
from bench.trace.api import plain_name
from bench.trace.kinds import KINDS, ops_of
from bench.trace.linked import Linked, distinct_codes
from bench.trace.names import demangle, shorten
from bench.trace.ranges import family
from bench.trace.replay.edits import Edit, Speedup, covered_ns
from bench.trace.replay.recording import Recording
from bench.trace.replay.remedies import ReplayRemedy
from bench.trace.scope import name_readings

_LEAST_FACTOR, _MOST_FACTOR = 0.001, 1e9
_SUGGESTIONS = 4


@dataclass(frozen=True)
class Question:
    """A pattern for ranges, kernels or calls, and how much faster they are to be."""

    pattern: str
    factor: float = math.inf  # which takes them out


@dataclass(frozen=True)
class _Match:
    """The name codes that a pattern picks in each table, or the kind of kernel that it names."""

    question: Question
    ranges: list[int]
    ops: list[int]
    calls: list[int]
    kind: int | None = None


def parse_faster(text: str) -> Question:
    """Reads the value of --faster, which is PATTERN=FACTOR."""
    pattern, _, number = text.rpartition("=")
    try:
        factor = float(number.rstrip("x×"))
    except ValueError:
        factor = math.nan
    if not pattern or not _LEAST_FACTOR <= factor <= _MOST_FACTOR:
        raise InputError(
            f"--faster takes PATTERN=FACTOR with a factor of {_LEAST_FACTOR} or more, and got "
            f"{elide(text, 80)!r}. For example, --faster gemm=2 halves the time of those kernels."
        )
    return Question(pattern, factor)


def asked_remedy(linked: Linked, questions: Sequence[Question]) -> ReplayRemedy:
    """Returns the change that some questions make together. It refuses one that names nothing."""
    matches = [_match(linked, question) for question in questions]
    change = " and ".join(_described(linked, match) for match in matches)
    return ReplayRemedy(
        change[0].upper() + change[1:],
        "all else takes as long as it did",
        partial(_edit, matches),
    )


def _match(linked: Linked, question: Question) -> _Match:
    """Finds what a pattern names, under the narrowest reading of it that names anything."""
    timeline = linked.timeline
    names, ranges = timeline.names, timeline.ranges
    for number, kind in enumerate(KINDS):
        if question.pattern == kind.value and ops_of(linked, kind).any():
            return _Match(question, [], [], [], number)
    range_codes = distinct_codes(ranges.name[ranges.kind != RangeKind.OS_CALL])
    spellings = (
        {code: (family(names[code]), names[code]) for code in range_codes},
        {
            code: (shorten(names[code]), demangle(names[code]))
            for code in distinct_codes(linked.ops.name)
        },
        {code: (plain_name(names[code]),) for code in distinct_codes(linked.calls.name)},
    )
    for fits in name_readings(question.pattern):
        found = [
            [code for code, texts in table.items() if any(map(fits, texts))] for table in spellings
        ]
        if any(found):
            # A word such as "kernel" is meant for kernels, and not for cudaLaunchKernel too.
            return _Match(question, found[0], found[1], [] if any(found[:2]) else found[2])
    known = list(dict.fromkeys(texts[0] for table in spellings for texts in table.values()))
    close = difflib.get_close_matches(question.pattern, known[:2000], _SUGGESTIONS)
    examples = ", ".join(repr(elide(name, 60)) for name in close or known[:_SUGGESTIONS])
    raise InputError(
        f"No range, kernel or CUDA call is named {elide(question.pattern, 80)!r}. Give part of a "
        f"name{f', such as {examples}' if examples else ''}."
    )


def _described(linked: Linked, match: _Match) -> str:
    """Words a question with what it picked, as in `without 'nms' (12 ranges)`."""
    counts = {
        "range": np.isin(linked.timeline.ranges.name, match.ranges).sum(),
        "GPU operation": _ops(linked, match).sum(),
        "call": (np.isin(linked.calls.name, match.calls) & linked.outermost).sum(),
    }
    picked = ", ".join(counted(int(count), noun) for noun, count in counts.items() if count)
    subject = f"'{elide(match.question.pattern, 40)}' ({picked})"
    factor = match.question.factor
    return f"without {subject}" if math.isinf(factor) else f"with {subject} {factor:g}× as fast"


def _ops(linked: Linked, match: _Match) -> Mask:
    if match.kind is not None:
        return ops_of(linked, KINDS[match.kind])
    return np.isin(linked.ops.name, match.ops)


def _edit(matches: Sequence[_Match], recording: Recording) -> Edit:
    return Edit.together([_edit_of(match, recording) for match in matches])


def _edit_of(match: _Match, recording: Recording) -> Edit:
    """Changes a range's host time, the calls made in it and their ops, and any named op or call."""
    linked, others = recording.linked, recording.stretch.other_calls
    ranges = linked.timeline.ranges.take(np.isin(linked.timeline.ranges.name, match.ranges))
    named = np.isin(linked.calls.name, match.calls)
    calls = rows_where(named | _made_in(recording, ranges))
    host = HostSpans.joined(
        [
            _plain(ranges),
            _plain(others.take(np.isin(others.name, match.calls))),
            _plain(linked.calls.take(named)),
        ]
    )
    ops = _ops(linked, match)
    if math.isinf(match.question.factor):
        return Edit(removed_calls=calls, removed_ops=rows_where(ops), removed_host_time=(host,))
    ops |= np.isin(linked.launch, calls) & ~named[linked.launch]
    return Edit(speedups=(Speedup(rows_where(ops), host, match.question.factor),))


def _made_in(recording: Recording, ranges: HostSpans) -> Mask:
    inside = recording.order.inside
    middle_ns: Ints = inside.start_ns + inside.duration_ns // 2
    return covered_ns(recording, [ranges], Spans(middle_ns, middle_ns + 1)) > 0


def _plain(table: HostSpans) -> HostSpans:
    return HostSpans(table.start_ns, table.end_ns, table.name, table.process, table.thread)
