"""Takes the cases of a sweep through its stages: probe, check whole outputs, time, trace."""

from collections.abc import Sequence
from math import prod

from bench.board.privacy import scrub
from bench.check.compare import wrong_reason
from bench.config.estimate import sampling_ns
from bench.config.plan import Plan
from bench.model.case import Case
from bench.model.summary import Status
from bench.runner import progress
from bench.runner.cases import CaseRunner, in_seeded_order
from bench.runner.cudnns import CudnnInstall
from bench.runner.energy import measure_energy
from bench.runner.messages import CheckWholeOutput, Ended
from bench.runner.peaks import measure_peaks
from bench.runner.process import START_TIMEOUT_NS, RestartingWorker
from bench.runner.schedule import wanting_more
from bench.runner.tracing import trace_cases
from bench.store.writer import RunWriter
from bench.text import counted

_FUTILE_ROUNDS = 2  # After so many in a row with every repeat disturbed, more would not help.


class Sweep:
    """The `Procedure` of `bench sweep`, which measures every case of the plan."""

    def select(
        self, plan: Plan, installs: Sequence[CudnnInstall], max_workspace_bytes: int
    ) -> Plan:
        """Keeps every case."""
        return plan

    def measure(
        self, runner: CaseRunner, cases: Sequence[Case], run: RunWriter, no_trace: str | None
    ) -> None:
        """Times the cases, traces them if CUPTI works, and measures any energy that is wanted."""
        probe_and_time(runner, cases, run)
        measure_peaks(runner, cases, run)
        if not no_trace and not runner.quick:
            trace_cases(runner, cases, run)
        measure_energy(runner, cases, run)


def probe_and_time(runner: CaseRunner, cases: Sequence[Case], run: RunWriter) -> None:
    """Gives each case the repeats that it still lacks, whether the run is new or resumed."""
    _probe(runner, [case for case in cases if runner.repeats_left(case)])
    passed = [ready.case for ready in runner.ready.values()]
    _check_whole_outputs(runner, passed, run)
    _time(runner, [case for case in passed if runner.repeats_left(case)])
    _time_again(runner, cases)


def _probe(runner: CaseRunner, cases: Sequence[Case]) -> None:
    with (
        progress.stage(f"Probing {counted(len(cases), 'case')}", len(cases)) as advance,
        runner.cases_with_workers(cases) as pairs,
    ):
        for worker, case in pairs:
            runner.probe(worker, case)
            advance(1)


def _check_whole_outputs(runner: CaseRunner, cases: Sequence[Case], run: RunWriter) -> None:
    """Has CuPy check the outputs of which the probe saw only a sample."""
    sampled = [
        case
        for case in cases
        if len(runner.ready[case.id].sample.indices) < prod(case.operation.result_shape)
    ]
    if not sampled:
        return
    with (
        progress.stage("Checking whole outputs", len(sampled)) as advance,
        runner.cases_with_workers(sampled) as pairs,
    ):
        for worker, case in pairs:
            if not _check_whole_output(runner, worker, case, run):
                return
            advance(1)


def _check_whole_output(
    runner: CaseRunner, worker: RestartingWorker, case: Case, run: RunWriter
) -> bool:
    """Returns whether CuPy is worth asking again. A failure of CuPy itself is only ever a note."""
    record = runner.record(case)
    # Its first answer waits for CuPy to compile its own kernels.
    timeout_ns = max(case.sampling.timeout_ns, START_TIMEOUT_NS)
    error = worker.ask(CheckWholeOutput(runner.ready[case.id]), timeout_ns)
    if not isinstance(error, Ended):
        record.error = error
        if not error.acceptable:
            record.status, record.reason = Status.WRONG, wrong_reason(error)
    elif error.status is Status.OUT_OF_MEMORY:
        record.notes.append(f"output checked on a sample only: {scrub(error.reason)}")
    else:
        run.add_note(
            "Large outputs were checked on a sample, borders included. CuPy would check every "
            f"element, but could not run: {scrub(error.reason)}."
        )
        return False
    run.save_case(record)
    return True


def _time(runner: CaseRunner, cases: Sequence[Case]) -> None:
    if not cases:
        return
    # Time left goes by each case's sampling, so that one long soak does not mislead it.
    weights = {
        case.id: sampling_ns(case.sampling, case.geometry, len(case.sequence)) for case in cases
    }
    total = sum(weights[case.id] * runner.repeats_left(case) for case in cases)
    with progress.stage(f"Timing {counted(len(cases), 'case')}", total) as advance:
        for _, due in runner.rounds(cases):
            with runner.cases_with_workers(due) as pairs:
                for worker, case in pairs:
                    left = runner.repeats_left(case)
                    runner.time(worker, case)
                    advance(weights[case.id] * (left - runner.repeats_left(case)))


def _time_again(runner: CaseRunner, cases: Sequence[Case]) -> None:
    """Adds rounds for the cases that were disturbed, or that contend for first place."""
    lost: set[str] = set()  # These were timed before a resume, and no longer pass their probe.

    def due_in(round_index: int) -> list[Case]:
        wanted = wanting_more(map(runner.record, cases), quick=runner.quick) - lost
        return in_seeded_order((case for case in cases if case.id in wanted), -round_index)

    if not (due := due_in(1)):
        return
    most = sum(case.sampling.most_repeats - len(runner.record(case).repeats) for case in due)
    rounds = futile_rounds = 0
    with progress.stage(f"Timing {counted(len(due), 'case')} again", most) as advance:
        while due and futile_rounds < _FUTILE_ROUNDS:
            with runner.cases_with_workers(due) as pairs:
                for worker, case in pairs:
                    if not isinstance(runner.ready_or_probed(worker, case), Ended):
                        runner.time(worker, case)
                    else:
                        lost.add(case.id)
                    advance(1)
            futile = all(runner.record(case).repeats[-1].disturbed for case in due)
            futile_rounds = futile_rounds + 1 if futile else 0
            rounds += 1
            due = due_in(rounds + 1)
