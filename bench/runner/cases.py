"""Probes and times cases in workers, and keeps their rows up to date.

Sweeps, diagnoses and the doctor all go through this module. They decide which cases to take, in
which order, and what to do between them.
"""

import random
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from bench.analysis.groups import partition
from bench.board.board import Board
from bench.board.privacy import scrub
from bench.check.reference import ReferenceSample
from bench.model.axes import Environment
from bench.model.case import Case, WorkspaceRule
from bench.model.records import new_record
from bench.model.summary import CaseRecord, Status
from bench.runner.cudnns import CudnnInstall
from bench.runner.messages import (
    ChosenAlgorithm,
    ColdStart,
    Ended,
    Probe,
    Probed,
    Ready,
    Time,
    Timed,
)
from bench.runner.process import RestartingWorker, WorkerProcess
from bench.store.writer import RunWriter


class CaseRunner:
    """Takes cases through their probe and their repeats, and notes each result in its row."""

    def __init__(
        self,
        records: Iterable[CaseRecord],
        installs: Iterable[CudnnInstall] = (),
        run: RunWriter | None = None,
        board: Board | None = None,
    ) -> None:
        """Results are saved in `run` as they arrive, and each repeat gets a reading of `board`.

        Without a run, the results are kept only in `records`.
        """
        self.ready: dict[str, Ready] = {}  # the cases that have passed their probe, by id
        self.clock_moves = run is not None and run.summary.environment.get("clocks_locked") is False
        self.quick = run is not None and run.summary.quick
        self._records = {record.id: record for record in records}
        self._cudnn_variables = {each.label: tuple(each.variables.items()) for each in installs}
        self._run = run
        self.board = board
        self._samples: dict[object, ReferenceSample] = {}

    def record(self, case: Case) -> CaseRecord:
        """Returns the case's row."""
        return self._records[case.id]

    def repeats_left(self, case: Case) -> int:
        """Returns how many more repeats the case is sure to get. One that has ended gets none."""
        record = self.record(case)
        if record.status not in (Status.PENDING, Status.OK):
            return 0
        return max(0, (1 if self.quick else case.sampling.repeats) - len(record.repeats))

    def is_due(self, case: Case, round_index: int) -> bool:
        """Says whether a round is to time this case. Round N gives each case its repeat N."""
        return self.repeats_left(case) > 0 and len(self.record(case).repeats) == round_index

    def rounds(self, cases: Sequence[Case]) -> Iterator[tuple[int, list[Case]]]:
        """Yields each round's index and the cases that are due, given the rounds before it."""
        for round_index in range(max((case.sampling.repeats for case in cases), default=0)):
            order = in_seeded_order(cases, round_index)
            yield round_index, [case for case in order if self.is_due(case, round_index)]

    def by_variables(self, cases: Iterable[Case]) -> dict[Environment, list[Case]]:
        """Groups cases by their environment variables.

        CUDA and cuDNN read some variables only once, so each group needs a worker of its own.
        """
        return partition(cases, self._variables_of)

    def cudnn_variables(self, label: str | None) -> Environment:
        """Returns the variables that make a worker load one of the run's cuDNNs."""
        return self._cudnn_variables[label] if label else ()

    @contextmanager
    def groups_with_workers(
        self, cases: Iterable[Case], extra_variables: Environment = ()
    ) -> Iterator[Iterator[tuple[RestartingWorker, list[Case]]]]:
        """Gives a fresh worker for each group of cases that share their variables, one at a time.

        A worker starts with enough workspace for any case of its group. It is closed before the
        next one is given, or as soon as the `with` block is left, whatever the reason.
        """

        def groups() -> Generator[tuple[RestartingWorker, list[Case]], None, None]:
            for variables, group in self.by_variables(cases).items():
                workspace_bytes = max(_expected_workspace_bytes(self.record(c)) for c in group)
                with RestartingWorker(variables + extra_variables, workspace_bytes) as worker:
                    yield worker, group

        with closing(groups()) as opened:
            yield opened

    @contextmanager
    def cases_with_workers(
        self, cases: Iterable[Case], extra_variables: Environment = ()
    ) -> Iterator[Iterator[tuple[RestartingWorker, Case]]]:
        """Gives each case with the worker that `groups_with_workers` opens for its group."""
        with self.groups_with_workers(cases, extra_variables) as groups:
            yield ((worker, case) for worker, group in groups for case in group)

    def probe(self, worker: RestartingWorker | WorkerProcess, case: Case) -> Ready | None:
        """Probes a case and fills in its row. Returns None if the probe ended the case."""
        record = self.record(case)
        probed = _ask_probe(worker, case, record)
        if isinstance(probed, Ended):
            self.end(case, probed)
            return None
        record.resolved, record.kernels = probed.resolved, probed.kernels
        record.workspace_required_bytes = probed.required_bytes
        if probed.given_bytes is not None:
            record.workspace_given_bytes = probed.given_bytes
        record.workspace_refused_bytes = probed.refused_bytes or record.workspace_refused_bytes
        record.error = probed.error
        record.notes = [scrub(note) for note in probed.notes]
        if probed.ready is None:
            self.end(case, Ended(probed.status, str(probed.reason)))
            return None
        record.blocking_call = record.blocking_call or probed.ready.chunk.blocking_call
        # Thousands of cases can share one reference, so only one copy of each is kept.
        key = (case.operation, case.precision.storage)
        sample = self._samples.setdefault(key, probed.ready.sample)
        self.ready[case.id] = replace(probed.ready, case=case, sample=sample)
        self._save(record)
        return self.ready[case.id]

    def ready_or_probed(self, worker: RestartingWorker, case: Case) -> Ready | Ended:
        """Returns what a timed case needs to run again, and leaves its row as it is.

        A case that was timed before the run was resumed has not been probed since.
        """
        ready = self.ready.get(case.id) or probe_without_saving(worker, case, self.record(case))
        if not isinstance(ready, Ended):
            self.ready[case.id] = ready
        return ready

    def time(self, worker: RestartingWorker, case: Case) -> None:
        """Adds one repeat to the row of a case that has passed its probe, or ends the case."""
        record = self.record(case)
        timed = self._measure(worker, self.ready[case.id])
        if isinstance(timed, Ended):
            self.end(case, timed)
            return
        for each in timed.repeat.passes.values():
            each.reason = each.reason and scrub(each.reason)
        record.blocking_call = record.blocking_call or timed.blocking_call
        if self._run is None:
            record.status, record.repeats = Status.OK, [*record.repeats, timed.repeat]
        else:
            self._run.save_repeat(record, timed.repeat, timed.launches)

    def end(self, case: Case, ended: Ended) -> None:
        """Gives a case its final status, after which no round times it."""
        record = self.record(case)
        record.reason = scrub(ended.reason)
        record.status, record.killed_by = ended.status, ended.killed_by
        self._save(record)

    def _measure(self, worker: RestartingWorker, ready: Ready) -> Timed | Ended:
        """Runs the passes of one repeat, and its cold start if the case asks for one."""
        case, timeout_ns = ready.case, ready.case.sampling.timeout_ns
        before = self.board.read() if self.board else None
        timed = worker.ask(Time(ready, self.clock_moves, self.quick), timeout_ns)
        if isinstance(timed, Ended):
            return timed
        if self.board and before:
            timed.repeat.board = self.board.reading_since(before)
        self._note_workspace(ready, timed.repeat.workspace_given_bytes)
        if case.sampling.cold_start:
            worker.free_workspace(timeout_ns)
            with RestartingWorker(self._variables_of(case)) as fresh:
                cold = fresh.ask(ColdStart(ready), timeout_ns)
            if isinstance(cold, Ended):
                return replace(cold, reason=f"on a cold start, {cold.reason}")
            timed.repeat.cold_ns = cold.cold_ns
            timed.repeat.cold_workspace_given_bytes = cold.given_bytes
        return timed

    def _note_workspace(self, ready: Ready, given_bytes: int | None) -> None:
        """Lowers what later repeats ask for, if this one had less workspace than it wanted."""
        if given_bytes is not None and given_bytes < ready.choice.given_bytes:
            self.record(ready.case).workspace_given_bytes = given_bytes
            choice = replace(ready.choice, given_bytes=given_bytes)
            self.ready[ready.case.id] = replace(ready, choice=choice)

    def _variables_of(self, case: Case) -> Environment:
        return case.env + self.cudnn_variables(case.cudnn)

    def _save(self, record: CaseRecord) -> None:
        if self._run is not None:
            self._run.save_case(record)


def in_seeded_order(cases: Iterable[Case], round_index: int) -> list[Case]:
    """Returns the cases in an order that is one round's own, so that drift favours none."""
    order = list(cases)
    random.Random(round_index).shuffle(order)
    return order


def pending_record(case: Case, max_workspace_bytes: int) -> CaseRecord:
    """Returns the row of a case that has not run, with this machine's value for the limit `max`."""
    record = new_record(case)
    if case.workspace is WorkspaceRule.MAX:
        record.workspace_limit_bytes = max_workspace_bytes
    return record


def probe_without_saving(worker: RestartingWorker, case: Case, record: CaseRecord) -> Ready | Ended:
    """Probes a case as its row describes it, and leaves the row as it is."""
    probed = _ask_probe(worker, case, record)
    if isinstance(probed, Ended):
        return probed
    return probed.ready or Ended(probed.status, str(probed.reason))


def _ask_probe(
    worker: RestartingWorker | WorkerProcess, case: Case, record: CaseRecord
) -> Probed | Ended:
    # `find` may choose differently today, and one row's repeats must all measure one thing.
    pinned = None
    required, given = record.workspace_required_bytes, record.workspace_given_bytes
    if record.repeats and record.resolved and required is not None and given is not None:
        pinned = ChosenAlgorithm(record.resolved, required, given)
    return worker.ask(Probe(case, record.workspace_limit_bytes, pinned), case.sampling.timeout_ns)


def _expected_workspace_bytes(record: CaseRecord) -> int:
    """Returns what the case was given or, before its probe, what it may be given."""
    if record.workspace_given_bytes is not None:
        return record.workspace_given_bytes
    return record.workspace_limit_bytes or 0
