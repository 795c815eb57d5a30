"""Chooses the commands that close a sweep's output, each of which runs as it is pasted."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.analysis.groups import Entry
from bench.analysis.idle import Bound
from bench.analysis.sweep import SweepResult
from bench.errors import InputError
from bench.invocation import command
from bench.model.summary import CaseRecord
from bench.render.document import NextStep, NextSteps
from bench.render.screen import Elastic, Part
from bench.selection import select
from bench.units import format_shape


@dataclass(frozen=True)
class StoredRun:
    """Where a run lies, and how the user narrowed it."""

    path: Path
    cases: Sequence[CaseRecord]  # These are all of them, since a new --only picks among them all.
    only: Sequence[str] = ()
    workspace: str | None = None
    resumable: bool = True  # A summary that was taken from its folder cannot be resumed.
    page: Path | None = None
    baseline: Path | None = None  # This file is worth keeping for a later comparison.
    boards: Sequence[Part] = ()  # what to say first about the boards that shared a joined run
    resume_command: str | None = None  # Such a run is finished by its fleet's command.


def next_steps(result: SweepResult, run: StoredRun) -> Elastic:
    """Returns the commands, the most useful first."""
    steps = list(_steps(result, run))
    return Elastic(
        lambda shown: [NextSteps(steps[:shown])] if shown else [],
        len(steps),
        least=len(steps),
        urgent=True,
    )


def _steps(result: SweepResult, run: StoredRun) -> Iterator[NextStep]:
    summary = result.summary
    budget = ["--workspace", run.workspace] if run.workspace else []
    if run.resumable and (summary.killed_cases or not summary.complete):
        label = "Retry killed cases" if summary.complete else "Finish it"
        yield NextStep(label, run.resume_command or command("sweep", run.path, "--resume"))
    if any(result.choices.values()) and (only := _one_cudnn(result, run)) is not None:
        yield NextStep(
            "Ship it", command("report", run.path, *only, *budget, "--choices", "choices.h")
        )
    groups = [*result.heaviest_first, *result.groups]
    if len({group.layer for group in groups}) > 1:
        pattern = _layer_pattern(groups[0].entries[0].record, run.cases)
        yield NextStep("One layer", command("report", run.path, "--only", pattern, *budget))
    if idle := _worth_diagnosing(result):
        patterns = _case_patterns([entry.record for entry in idle], run.cases)
        yield NextStep("Why idle", command("diagnose", run.path, *_only(patterns)))
    if run.page:
        yield NextStep("Charts", shlex.quote(str(run.page)))
    if run.baseline and result.heaviest_first and not summary.quick:
        yield NextStep("Keep as baseline", shlex.quote(str(run.baseline)))


def _one_cudnn(result: SweepResult, run: StoredRun) -> list[str] | None:
    """Returns the arguments that leave one cuDNN, as shipping needs, or None if none can."""
    if len({record.cudnn for record in result.summary.cases}) == 1:
        return _only(run.only)
    label = next(iter(result.heaviest_first)).setting.cudnn
    return None if run.only else _only([f"cudnn={label}"])


def _worth_diagnosing(result: SweepResult) -> list[Entry]:
    """Returns the two cases of the Orin question, or else the heaviest choice that idles."""
    if result.orin_answer:
        pair = list(result.orin_answer.starkest.entries.values())
        if any(entry.lost.bound is not Bound.GPU for entry in pair):
            return pair
    bests = (choice.best for choice in result.heaviest_first.values())
    return [best for best in bests if best.lost.bound is Bound.HOST][:1]


def _layer_pattern(record: CaseRecord, cases: Sequence[CaseRecord]) -> str:
    """Returns a pattern for a layer. A name such as `conv` alone would match other layers."""
    layer = record.layer
    own = {each.id for each in cases if each.layer == layer}
    for pattern in (layer, f"{layer}/{record.input[0]}x", f"{layer}/{format_shape(record.input)}"):
        picked = _picked(pattern, cases)
        if picked and picked <= own:
            return pattern
    return record.id


def _case_patterns(records: Sequence[CaseRecord], cases: Sequence[CaseRecord]) -> list[str]:
    """Returns one short pattern that picks just these cases, or else their ids."""
    first, wanted = records[0], {record.id for record in records}
    shape = f"{first.layer}/{format_shape(first.input)}"
    case = f"{first.algorithm}/ws={first.workspace}"
    steps = "+".join(first.sequence)
    setting_and_case = first.id.partition(f"/{first.geometry.filter_label}/")[2]
    patterns = (
        shape,
        f"{shape}/*/{steps}",
        f"{first.layer}/*/{case}",
        f"{shape}/*/{case}",
        f"{first.layer}/*/{setting_and_case}",
    )
    return [each for each in patterns if _picked(each, cases) == wanted][:1] or sorted(wanted)


def _picked(pattern: str, cases: Sequence[CaseRecord]) -> set[str]:
    ids = [each.id for each in cases]
    try:
        return {ids[index] for index in select(ids, [pattern])}
    except InputError:
        return set()


def _only(patterns: Sequence[str]) -> list[str]:
    return [word for pattern in patterns for word in ("--only", pattern)]
