"""Words what tables cannot hold: cases that did not run, faults, notes and skipped passes."""

from collections import Counter
from collections.abc import Iterable, Sequence

from bench.analysis.figures import pass_reasons
from bench.analysis.groups import Entry, Group, partition
from bench.model.summary import FAULTS, CaseRecord, Status, Summary
from bench.render.document import Paragraph, Role
from bench.render.numbers import bytes_rounded_up
from bench.text import counted, listed
from bench.units import format_bytes
from bench.views.names import row_name, status_name
from bench.views.sweep.times import error_figure

_REFUSALS = (Status.UNSUPPORTED, Status.OUT_OF_MEMORY)


class Remarks:
    """The remarks on one run, arranged so that each thing is said once.

    Reasons for not running become numbered notes, and a note that all timed cases share is given
    once for the whole run.
    """

    def __init__(self, summary: Summary) -> None:
        self._run_notes = [*summary.notes, *_dropped(summary)]
        refused = (record for record in summary.cases if record.status in _REFUSALS)
        self._refusals = Counter(map(_reason, refused))
        self._numbers = {reason: number for number, reason in enumerate(self._refusals, 1)}
        timed = [_notes(record) for record in summary.cases if record.repeats]
        counts = Counter(note for notes in timed for note in notes)
        self._shared = [note for note, count in counts.items() if count == len(timed) > 1]

    def on_group(self, group: Group) -> list[Paragraph]:
        """Returns a group's faults, then its cases' notes, then the cases that did not run."""
        return [*_faults(group), *self._case_notes(group), *self._not_run(group)]

    def on_run(self) -> list[Paragraph]:
        """Returns the run's own notes, those that all cases share, and the numbered reasons."""
        reasons = (
            f"[{self._numbers[reason]}] {reason} ({counted(count, 'case')})"
            for reason, count in self._refusals.items()
        )
        shared = (f"Every timed case: {note}" for note in self._shared)
        return [Paragraph(text) for text in (*self._run_notes, *shared, *reasons)]

    def _case_notes(self, group: Group) -> list[Paragraph]:
        bearers: dict[str, list[Entry]] = {}
        for entry in group.entries:
            for note in _notes(entry.record):
                if note not in self._shared:
                    bearers.setdefault(note, []).append(entry)
        return [Paragraph(f"{_who(some, group)}: {note}") for note, some in bearers.items()]

    def _not_run(self, group: Group) -> list[Paragraph]:
        by_status = partition(group.entries, lambda entry: entry.record.status)
        parts = []
        for status in _REFUSALS:
            reasons = partition(by_status.get(status, ()), lambda entry: _reason(entry.record))
            names = [f"{_who(some, group)} [{self._numbers[why]}]" for why, some in reasons.items()]
            if names:
                parts.append(f"{status_name(status).capitalize()}: {'; '.join(names)}.")
        fitted = {row_name(e) for e in group.entries if e.record.status is not Status.OVER_LIMIT}
        needs = [
            f"{row_name(entry)} needs {bytes_rounded_up(entry.record.workspace_required_bytes)}"
            if entry.record.workspace_required_bytes
            else row_name(entry)
            for entry in by_status.get(Status.OVER_LIMIT, ())
            if row_name(entry) not in fitted
        ]
        if needs:
            parts.append(f"Over the limit: {listed(needs)}.")
        if Status.PENDING in by_status:
            parts.append(f"Not finished: {counted(len(by_status[Status.PENDING]), 'case')}.")
        return [Paragraph(part, Role.MUTED) for part in parts]


def commonest_failure(summary: Summary) -> str:
    """Returns a sentence on the reason that most cases give, or nothing if none gives one."""
    reasons = Counter((each.status, _reason(each)) for each in summary.cases if each.reason)
    return "".join(
        f"{counted(count, 'case')} ended as {status_name(status)}: {reason.rstrip('.')}."
        for (status, reason), count in reasons.most_common(1)
    )


def _dropped(summary: Summary) -> list[str]:
    counts = [record.trace.dropped_records for record in summary.cases if record.trace]
    if not any(counts):
        return []
    note = (
        f"CUPTI dropped {counted(sum(counts), 'record')} in "
        f"{counted(sum(map(bool, counts)), 'case')}. A missing kernel would look like a gap, so "
        "their gaps are left out, and their kernels' times may be too low. Free some GPU memory "
        "and run those cases again."
    )
    return [note]


def _faults(group: Group) -> list[Paragraph]:
    faulty = (entry for entry in group.entries if entry.record.status in FAULTS)
    return [
        Paragraph(f"{_who(entries, group)}: {fault}", Role.BAD)
        for fault, entries in partition(faulty, lambda entry: _fault(entry.record)).items()
    ]


def _fault(record: CaseRecord) -> str:
    status = status_name(record.status)
    if record.status is Status.WRONG and record.error:
        status += f" (error {error_figure(record.error)})"
    return f"{status}: {_reason(record)}"


def _reason(record: CaseRecord) -> str:
    return _one_line(record.reason or "no reason was recorded")


def _notes(record: CaseRecord) -> list[str]:
    notes = list(record.notes)
    if record.workspace_refused_bytes and record.status is Status.OK:
        notes.append(
            f"the driver refused the {bytes_rounded_up(record.workspace_refused_bytes)} of "
            "workspace that another algorithm needs, so cuDNN could not choose that one."
        )
    given_bytes, limit_bytes = record.workspace_given_bytes, record.workspace_limit_bytes
    if given_bytes is not None and limit_bytes and given_bytes < limit_bytes:
        notes.append(
            f"given {format_bytes(given_bytes)} of workspace, since the whole limit of "
            f"{format_bytes(limit_bytes)} could not be had."
        )
    if record.blocking_call:
        notes.append(f"the {record.blocking_call} call blocks the host until the GPU catches up.")
    for reason, passes in pass_reasons(record).items():
        names = listed(which.value.replace("_launches", " per-launch") for which in passes)
        notes.append(f"{names} {'pass' if len(passes) == 1 else 'passes'} incomplete: {reason}")
    return list(dict.fromkeys(map(_one_line, notes)))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _who(entries: Sequence[Entry], group: Group) -> str:
    """Names the cases' algorithms, adding the limits where only some of them are meant."""

    def limits(some: Iterable[Entry]) -> list[str]:
        return [e.record.workspace for e in some if e.record.status is not Status.OVER_LIMIT]

    names = []
    for algorithm, some in partition(entries, lambda entry: entry.record.algorithm).items():
        possible = limits(group.by_algorithm[algorithm])
        own = limits(some)
        where = f" (at {', '.join(own)})" if own and own != possible else ""
        names.append(algorithm + where)
    return listed(names)
