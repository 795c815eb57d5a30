"""Takes cases through the stages, saving each result as it arrives. It never loads CUDA."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod

from bench.board.board import Board
from bench.board.privacy import scrub
from bench.check.reference import ReferenceSample
from bench.check.verdict import wrong_reason
from bench.config.estimate import sampling_ns
from bench.model.case import Case
from bench.model.summary import CaseRecord, OutputError, Status
from bench.runner import progress
from bench.runner.crew import START_TIMEOUT_NS, RestartingWorker
from bench.runner.cudnns import CudnnInstall
from bench.runner.messages import (
    CheckWholeOutput,
    ColdStart,
    ColdStarted,
    Ended,
    Probe,
    Probed,
    Ready,
    Time,
    Timed,
)
from bench.runner.sweep.trace_stage import Env, TraceStage, measured_choice
from bench.store.writer import RunWriter


class Supervisor:
    """Completes the rows of a run, whether it is new or resumed."""

    def __init__(
        self, cases: Sequence[Case], copies: Sequence[CudnnInstall], run: RunWriter, board: Board
    ) -> None:
        self._cudnn_variables = {copy.label: tuple(copy.variables.items()) for copy in copies}
        self._run = run
        self._board = board
        self._records = {record.id: record for record in run.summary.cases}
        self._planned = cases
        self._cases = [case for case in cases if self._repeats_left(case)]
        self._ready: dict[str, Ready] = {}
        self._samples: dict[object, ReferenceSample] = {}

    def complete(self) -> None:
        """Runs the stages."""
        self._probe_stage()
        self._widen_stage()
        self._time_stage()

    def trace(self) -> None:
        """The last stage, where CUPTI works."""
        stage = TraceStage(self._run, self._ready)
        stage.complete(self._by_env(filter(stage.wants, self._planned)))

    def _repeats_left(self, case: Case) -> int:
        record = self._records[case.id]
        if record.status not in (Status.PENDING, Status.OK):
            return 0
        return max(0, case.sampling.repeats - len(record.repeats))

    def _env_of(self, case: Case) -> Env:
        return case.env + (self._cudnn_variables[case.cudnn] if case.cudnn else ())

    def _by_env(self, cases: Iterable[Case]) -> dict[Env, list[Case]]:
        """Some variables are read once, so each set of them has workers of its own."""
        groups = defaultdict(list)
        for case in cases:
            groups[self._env_of(case)].append(case)
        return groups

    def _crew(self, env: Env, cases: Iterable[Case]) -> RestartingWorker:
        return RestartingWorker(env, (self._records[case.id] for case in cases))

    def _probe_stage(self) -> None:
        with progress.stage(f"Probing {len(self._cases)} cases", len(self._cases)) as advance:
            for env, cases in self._by_env(self._cases).items():
                with self._crew(env, cases) as crew:
                    for case in cases:
                        self._probe(crew, case)
                        advance(1)

    def _probe(self, crew: RestartingWorker, case: Case) -> None:
        record = self._records[case.id]
        request = Probe(case, record.workspace_limit_bytes, measured_choice(record))
        probed = crew.ask(request, Probed, case.sampling.timeout_ns)
        if isinstance(probed, Ended):
            self._end(record, probed)
            return
        record.resolved, record.kernels = probed.resolved, probed.kernels
        record.workspace_required_bytes = probed.required_bytes
        if probed.given_bytes is not None:
            record.workspace_given_bytes = probed.given_bytes
        record.workspace_refused_bytes = probed.refused_bytes or record.workspace_refused_bytes
        record.error = probed.error
        record.notes = [scrub(note) for note in probed.notes]
        if probed.ready is None:
            self._end(record, Ended(probed.status, str(probed.reason)))
            return
        record.blocking_call = record.blocking_call or probed.ready.chunk.blocking_call
        # Thousands of cases can share one reference, so only one copy of each is kept.
        key = (case.run_geometry, case.precision.storage)
        sample = self._samples.setdefault(key, probed.ready.sample)
        self._ready[case.id] = replace(probed.ready, case=case, sample=sample)
        self._run.save_case(record)

    def _widen_stage(self) -> None:
        """CuPy's failure is only ever a note."""
        sampled = [
            ready.case
            for ready in self._ready.values()
            if len(ready.sample.indices) < prod(ready.case.run_geometry.output)
        ]
        if not sampled:
            return
        with progress.stage("Checking whole outputs", len(sampled)) as advance:
            for env, cases in self._by_env(sampled).items():
                with self._crew(env, cases) as crew:
                    for case in cases:
                        if not self._widen(crew, case):
                            return
                        advance(1)

    def _widen(self, crew: RestartingWorker, case: Case) -> bool:
        """Returns whether CuPy is worth asking again."""
        record = self._records[case.id]
        # Its first answer waits for CuPy to compile its own kernels.
        timeout_ns = max(case.sampling.timeout_ns, START_TIMEOUT_NS)
        error = crew.ask(CheckWholeOutput(self._ready[case.id]), OutputError, timeout_ns)
        if not isinstance(error, Ended):
            record.error = error
            if not error.acceptable:
                record.status, record.reason = Status.WRONG, wrong_reason(error)
        elif error.status is Status.OUT_OF_MEMORY:
            record.notes.append(f"output checked on a sample only: {scrub(error.reason)}")
        else:
            self._run.add_note(
                "Large outputs were checked on a sample, borders included. CuPy would check every "
                f"element, but could not run: {scrub(error.reason)}."
            )
            return False
        self._run.save_case(record)
        return True

    def _time_stage(self) -> None:
        cases = [each.case for each in self._ready.values() if self._repeats_left(each.case)]
        if not cases:
            return
        # Time left goes by each case's sampling, so that one long soak does not mislead it.
        weights = {
            case.id: sampling_ns(case.sampling, case.geometry, len(case.sequence)) for case in cases
        }
        total = sum(weights[case.id] * self._repeats_left(case) for case in cases)
        with progress.stage(f"Timing {len(cases)} cases", total) as advance:
            for round_index in range(max(case.sampling.repeats for case in cases)):
                for env, due in self._by_env(self._due(cases, round_index)).items():
                    with self._crew(env, due) as crew:
                        for case in due:
                            left = self._repeats_left(case)
                            self._time(crew, case)
                            advance(weights[case.id] * (left - self._repeats_left(case)))

    def _due(self, cases: Sequence[Case], round_index: int) -> list[Case]:
        """A round's cases, in a seeded order of its own: drift then favours none of them."""
        order = list(cases)
        random.Random(round_index).shuffle(order)
        return [
            case
            for case in order
            if self._repeats_left(case) and len(self._records[case.id].repeats) == round_index
        ]

    def _time(self, crew: RestartingWorker, case: Case) -> None:
        record, ready = self._records[case.id], self._ready[case.id]
        clock_moves = self._run.summary.environment.get("clocks_locked") is False
        before = self._board.read()
        timed = crew.ask(Time(ready, clock_moves), Timed, case.sampling.timeout_ns)
        if isinstance(timed, Ended):
            self._end(record, timed)
            return
        timed.repeat.board = self._board.reading_since(before)
        self._note_workspace(record, timed.repeat.workspace_given_bytes)
        if case.sampling.cold_start:
            crew.free_workspace(case.sampling.timeout_ns)
            with RestartingWorker(self._env_of(case)) as fresh:
                cold = fresh.ask(ColdStart(ready), ColdStarted, case.sampling.timeout_ns)
            if isinstance(cold, Ended):
                self._end(record, replace(cold, reason=f"on a cold start, {cold.reason}"))
                return
            timed.repeat.cold_ns = cold.cold_ns
            timed.repeat.cold_workspace_given_bytes = cold.given_bytes
        for each in timed.repeat.passes.values():
            each.reason = each.reason and scrub(each.reason)
        record.blocking_call = record.blocking_call or timed.blocking_call
        self._run.save_repeat(record, timed.repeat, timed.launches)

    def _note_workspace(self, record: CaseRecord, given_bytes: int | None) -> None:
        """Once a case has had less workspace, its later repeats ask for no more than that."""
        ready = self._ready[record.id]
        if given_bytes is not None and given_bytes < ready.choice.given_bytes:
            record.workspace_given_bytes = given_bytes
            choice = replace(ready.choice, given_bytes=given_bytes)
            self._ready[record.id] = replace(ready, choice=choice)

    def _end(self, record: CaseRecord, ended: Ended) -> None:
        record.reason = scrub(ended.reason)
        record.status, record.killed_by = ended.status, ended.killed_by
        self._run.save_case(record)
