"""The trace stage, in the supervisor. Whatever CUPTI does, it costs no case its other results."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bench.analysis.tracing import trace_findings
from bench.board.privacy import scrub
from bench.board.remedies import after_crash
from bench.errors import MachineError
from bench.model.axes import Cache
from bench.model.case import Case
from bench.model.summary import NO_TRACE, CaseRecord, Status, TraceRecord
from bench.runner import progress
from bench.runner.crew import RestartingWorker
from bench.runner.messages import (
    CanTrace,
    ChosenAlgorithm,
    Ended,
    Probe,
    Probed,
    Ready,
    Trace,
    Traced,
)
from bench.runner.process import WorkerProcess
from bench.store.writer import RunWriter

Env = tuple[tuple[str, str], ...]

_ASK_TIMEOUT_NS = 60_000_000_000
_FAILURES_IN_A_ROW = 3  # each costs a new worker, and perhaps a whole timeout
_COLD_NOTE = "Cases with a cold cache are not traced, since the flush would fill the gaps."


def why_no_trace(worker: WorkerProcess) -> str | None:
    """Why CUPTI will not work here, with the fix. The worker is of no use afterwards."""
    try:
        answer = worker.ask(CanTrace(), _ASK_TIMEOUT_NS)
    except MachineError as error:
        return scrub(str(error))
    if not isinstance(answer, Ended):
        return None
    refused = answer.status is Status.UNSUPPORTED
    return scrub(answer.reason if refused else after_crash(answer.reason))


def forget_trace_notes(run: RunWriter) -> None:
    """A resumed run tries again, perhaps under sudo this time."""
    run.summary.notes = [note for note in run.summary.notes if not note.startswith(NO_TRACE)]


def note_no_trace(run: RunWriter, reason: str, which: str = "") -> None:
    """Says what is missing, and how to get it."""
    run.add_note(
        f"{NO_TRACE}{which}, so each kernel's time and the gaps inside a call are not measured. "
        + reason
    )


class TraceStage:
    """Traces each timed case that has no trace yet."""

    def __init__(self, run: RunWriter, ready: Mapping[str, Ready]) -> None:
        self._run = run
        self._ready = ready
        self._records = {record.id: record for record in run.summary.cases}
        self._reasons: Counter[str] = Counter()

    def wants(self, case: Case) -> bool:
        """Whether the case is still to be traced."""
        record = self._records[case.id]
        return _can_be_traced(record) and record.trace is None

    def complete(self, by_env: Mapping[Env, Sequence[Case]]) -> None:
        """Each set of variables has workers of its own."""
        if any(record.repeats and record.cache is Cache.COLD for record in self._records.values()):
            self._run.add_note(_COLD_NOTE)
        total = sum(map(len, by_env.values()))
        if not total:
            return
        with progress.stage(f"Tracing {total} cases", total) as advance:
            for env, cases in by_env.items():
                with RestartingWorker(env, (self._records[case.id] for case in cases)) as crew:
                    failures = 0
                    for done, case in enumerate(cases, 1):
                        ended = self._trace(crew, case)
                        advance(1)
                        failures = failures + 1 if ended else 0
                        if ended is None:
                            continue
                        hopeless = ended.status is Status.UNSUPPORTED or (
                            failures == _FAILURES_IN_A_ROW
                        )
                        self._reasons[_advised(ended)] += 1 + (len(cases) - done) * hopeless
                        if hopeless:
                            break
        for reason, count in self._reasons.items():
            which = "" if count == len(self._timed()) else f" of {count} of the cases"
            note_no_trace(self._run, reason, which)

    def _timed(self) -> list[CaseRecord]:
        return [record for record in self._records.values() if _can_be_traced(record)]

    def _trace(self, crew: RestartingWorker, case: Case) -> Ended | None:
        record = self._records[case.id]
        clock_moves = self._run.summary.environment.get("clocks_locked") is False
        try:
            ready = self._ready.get(case.id) or _probe_again(crew, case, record)
            if isinstance(ready, Ended):
                return ready
            traced = crew.ask(Trace(ready, clock_moves), Traced, case.sampling.timeout_ns)
        except MachineError as error:
            return Ended(Status.UNSUPPORTED, str(error))
        if isinstance(traced, Ended):
            return traced
        self._run.save_trace(record, trace_record(traced, case), traced.timeline)
        return None


def trace_record(traced: Traced, case: Case) -> TraceRecord:
    """Returns what a run keeps of a traced pass, beside its timeline."""
    steps = len(case.sequence)
    record = trace_findings(traced.timeline, steps, traced.dropped_records, traced.gpu_mhz)
    record.workspace_given_bytes = traced.given_bytes
    return record


def measured_choice(record: CaseRecord) -> ChosenAlgorithm | None:
    """`find` may choose differently today, and one row's repeats must all measure one thing."""
    required, given = record.workspace_required_bytes, record.workspace_given_bytes
    if record.repeats and record.resolved and required is not None and given is not None:
        return ChosenAlgorithm(record.resolved, required, given)
    return None


def _can_be_traced(record: CaseRecord) -> bool:
    return record.status is Status.OK and record.cache is Cache.WARM


def _probe_again(crew: RestartingWorker, case: Case, record: CaseRecord) -> Ready | Ended:
    """For a case that was timed before the run was resumed. Its row stays as it is."""
    request = Probe(case, record.workspace_limit_bytes, measured_choice(record))
    probed = crew.ask(request, Probed, case.sampling.timeout_ns)
    if isinstance(probed, Probed) and probed.ready is not None:
        return probed.ready
    return Ended(Status.FAILED, str(probed.reason))


def _advised(ended: Ended) -> str:
    if ended.status is Status.UNSUPPORTED:
        return scrub(ended.reason)
    return (
        f"Under CUPTI, {scrub(ended.reason).rstrip('.')}. Check CUPTI with `bench doctor`, or "
        "run the sweep with --nvtx under nsys."
    )
