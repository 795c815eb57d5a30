"""Finds the case that `--reproducer` names, and what the run saw of it."""

from collections.abc import Iterator

from bench.errors import InputError
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.case import Case
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Resolved, Summary
from bench.selection import select
from bench.text import printable, quote
from bench.views.shipping.reproducer import Reproducer

_MOST_SHOWN = 8
_FACTS = ("device", "jetpack", "power_mode", "driver", "cuda", "cudnn")
_FIGURES = (Figure.STREAM, Figure.QUEUED, Figure.HOST, Figure.CONV)


def recorded_case(summary: Summary, record: CaseRecord, case: Case) -> Reproducer:
    """Returns what a reproducer needs of a row, given the case that the row stands for."""
    resolved = record.resolved or Resolved(case.algorithm, case.precision.math)
    if resolved.algorithm not in NAMED_ALGORITHMS:
        raise InputError(
            f"cuDNN chose no algorithm for {printable(record.id)}, which is {record.status.value}. "
            "Give a case with a named algorithm."
        )
    given_bytes = record.workspace_given_bytes
    return Reproducer(
        case,
        resolved,
        record.workspace_limit_bytes if given_bytes is None else given_bytes,
        len(record.kernels or ()),
        list(_remarks(summary, record)),
    )


def one_case(summary: Summary, pattern: str) -> CaseRecord:
    """Returns the row that a pattern like those of `--only` picks. It must pick exactly one."""
    ids = [record.id for record in summary.cases]
    picked = select(ids, [pattern], "--reproducer")
    if len(picked) > 1:
        shown = "".join(f"\n  {printable(ids[index])}" for index in picked[:_MOST_SHOWN])
        raise InputError(
            f"--reproducer {quote(pattern)} matches {len(picked):,} cases. "
            f"Give one's id, such as:{shown}"
        )
    return summary.cases[picked[0]]


def _remarks(summary: Summary, record: CaseRecord) -> Iterator[str]:
    environment = summary.environment | summary.cudnns.get(record.cudnn or "", {})
    if record.padded_channels or record.padded_filters:
        yield "int8 needs multiples of 4, so the channels and filters below are padded."
    yield ""
    caveat = " (SIMULATED: no evidence about any GPU)" if summary.simulated else ""
    yield f"What bench saw{caveat}:"
    yield from (f"  {name}: {environment[name]}" for name in _FACTS if environment.get(name))
    yield f"  status: {record.status.value}" + (f", {record.reason}" if record.reason else "")
    for figure in _FIGURES:
        if (value := record.mean(figure)) is not None:
            yield f"  {figure.value}: {value:.0f}"
    yield from (f"  kernel: {name}" for name in dict.fromkeys(record.kernels or ()))
