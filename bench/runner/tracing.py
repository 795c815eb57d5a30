"""Runs a sweep's trace stage. Whatever CUPTI does, it costs no case its other results."""

from collections import Counter
from collections.abc import Sequence

from bench.analysis.tracing import trace_findings
from bench.board.privacy import scrub
from bench.board.remedies import after_crash
from bench.errors import MachineError
from bench.model.axes import Cache
from bench.model.case import Case
from bench.model.summary import NO_TRACE, CaseRecord, Status, TraceRecord
from bench.runner import progress
from bench.runner.cases import CaseRunner
from bench.runner.messages import (
    CanTrace,
    Ended,
    Trace,
    Traced,
)
from bench.runner.process import RestartingWorker, WorkerProcess
from bench.store.writer import RunWriter
from bench.text import counted

_ASK_TIMEOUT_NS = 60_000_000_000
_FAILURES_IN_A_ROW = 3  # each costs a new worker, and perhaps a whole timeout
_COLD_NOTE = "Cases with a cold cache are not traced, since the flush would fill the gaps."


def why_no_trace(worker: WorkerProcess) -> str | None:
    """Says why CUPTI will not work here, with the fix, or returns None if it will.

    The worker is of no use afterwards.
    """
    try:
        answer = worker.ask(CanTrace(), _ASK_TIMEOUT_NS)
    except MachineError as error:
        return scrub(str(error))
    if not isinstance(answer, Ended):
        return None
    refused = answer.status is Status.UNSUPPORTED
    return scrub(answer.reason if refused else after_crash(answer.reason))


def forget_trace_notes(run: RunWriter) -> None:
    """Removes the notes about missing traces, since a resumed run tries again."""
    run.summary.notes = [note for note in run.summary.notes if not note.startswith(NO_TRACE)]


def note_no_trace(run: RunWriter, reason: str, which: str = "") -> None:
    """Adds a note to the run that says which traces are missing, and how to get them."""
    run.add_note(
        f"{NO_TRACE}{which}, so each kernel's time and the gaps inside a call are not measured. "
        + reason
    )


def trace_cases(runner: CaseRunner, cases: Sequence[Case], run: RunWriter) -> None:
    """Traces each timed case that has no trace yet, and notes why any is left without."""
    if any(record.repeats and record.cache is Cache.COLD for record in run.summary.cases):
        run.add_note(_COLD_NOTE)
    traceable = [case for case in cases if _can_be_traced(runner.record(case))]
    wanted = [case for case in traceable if runner.record(case).trace is None]
    if not wanted:
        return
    reasons: Counter[str] = Counter()
    with (
        progress.stage(f"Tracing {counted(len(wanted), 'case')}", len(wanted)) as advance,
        runner.groups_with_workers(wanted) as groups,
    ):
        for worker, group in groups:
            failures = 0
            for done, case in enumerate(group, 1):
                ended = _trace(runner, worker, case, run)
                advance(1)
                failures = failures + 1 if ended else 0
                if ended is None:
                    continue
                reasons[_with_advice(ended)] += 1
                if ended.status is Status.UNSUPPORTED or failures == _FAILURES_IN_A_ROW:
                    reasons[_with_advice(ended)] += len(group) - done
                    break
    for reason, count in reasons.items():
        note_no_trace(run, reason, "" if count == len(traceable) else f" of {count} of the cases")


def trace_record(traced: Traced, case: Case) -> TraceRecord:
    """Returns what a run keeps of a traced pass, beside its timeline."""
    steps = len(case.sequence)
    record = trace_findings(traced.timeline, steps, traced.dropped_records, traced.gpu_mhz)
    record.workspace_given_bytes = traced.given_bytes
    return record


def _can_be_traced(record: CaseRecord) -> bool:
    return record.status is Status.OK and record.cache is Cache.WARM


def _trace(
    runner: CaseRunner, worker: RestartingWorker, case: Case, run: RunWriter
) -> Ended | None:
    """Saves one case's trace, or returns why there is none."""
    record = runner.record(case)
    try:
        ready = runner.ready_or_probed(worker, case)
        if isinstance(ready, Ended):
            return Ended(Status.FAILED, ready.reason)
        traced = worker.ask(Trace(ready, runner.clock_moves), case.sampling.timeout_ns)
    except MachineError as error:
        return Ended(Status.UNSUPPORTED, str(error))
    if isinstance(traced, Ended):
        return traced
    run.save_trace(record, trace_record(traced, case), traced.timeline)
    return None


def _with_advice(ended: Ended) -> str:
    if ended.status is Status.UNSUPPORTED:
        return scrub(ended.reason)
    return (
        f"Under CUPTI, {scrub(ended.reason).rstrip('.')}. Check CUPTI with `bench doctor`, or "
        "run the sweep with --nvtx under nsys."
    )
