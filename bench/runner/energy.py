"""Runs a sweep's energy stage. Whatever goes wrong here, it costs no case its other results."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bench.analysis.energy import lacking_energy
from bench.analysis.estimate import estimate
from bench.board.meter import Meter, NoMeterError, PowerSpan, Sample, sampling
from bench.board.privacy import scrub
from bench.errors import MachineError
from bench.model.axes import Cache
from bench.model.case import Case, Sampling
from bench.model.energy import (
    CASES_PER_IDLE_READING,
    NO_ENERGY,
    SETTLE_NS,
    WINDOW_NS,
    EnergyRecord,
    Power,
)
from bench.runner import progress
from bench.runner.cases import CaseRunner, in_seeded_order
from bench.runner.messages import Ended, HoldLoad, Ready, SteadyWindow
from bench.runner.process import RestartingWorker
from bench.store.writer import RunWriter
from bench.text import counted

_PARTS = 5  # A window's noise comes from the means of so many parts of it.
_LEAST_NOISE = 0.01  # Parts of one window in one process can agree by luck.
_COLD_NOTE = f"{NO_ENERGY} with a cold cache, since the flush's own energy would be counted."


class NoReadingError(Exception):
    """The power could not be read under some load. The message says why."""


class PowerReading(NamedTuple):
    """The power on each rail, and the window that it was read in."""

    powers: dict[str, Power]
    window: SteadyWindow


def measure_energy(runner: CaseRunner, cases: Sequence[Case], run: RunWriter) -> None:
    """Measures the choices and cuDNN's own picks that ask for energy and still lack it."""
    asking = [case for case in cases if case.sampling.energy]
    if not asking or runner.board is None:
        return
    run.summary.notes = [note for note in run.summary.notes if not note.startswith(NO_ENERGY)]
    try:
        meter = runner.board.meter()
    except NoMeterError as error:
        run.add_note(f"{NO_ENERGY}, and none is estimated: {error}.")
        return
    warm = [case for case in asking if case.cache is Cache.WARM]
    if len(warm) < len(asking):
        run.add_note(_COLD_NOTE)
    lacking = lacking_energy(map(runner.record, warm))
    # The board warms up as the stage goes on, and that is to favour neither choices nor picks.
    if due := in_seeded_order((case for case in warm if case.id in lacking), 0):
        for reason, count in _measure_all(runner, meter, due, run).items():
            run.add_note(f"{NO_ENERGY} for {counted(count, 'case')}: {reason.rstrip('.')}.")


def read_power(
    meter: Meter, worker: RestartingWorker, ready: Ready | None, timeout_ns: int | None = None
) -> PowerReading:
    """Reads the power while a worker runs a case, or idles. It can raise `NoReadingError`."""
    allowed_ns = (timeout_ns or Sampling().timeout_ns) + SETTLE_NS + WINDOW_NS
    with sampling(meter) as samples:
        window = worker.ask(HoldLoad(ready), allowed_ns)
    if isinstance(window, Ended):
        raise NoReadingError(window.reason)
    if not (powers := powers_within(window, meter, samples)):
        raise NoReadingError("the power sensor gave too few readings")
    return PowerReading(powers, window)


def powers_within(
    window: SteadyWindow, meter: Meter, samples: Sequence[Sample]
) -> dict[str, Power]:
    """Returns the power of each rail that has enough samples inside the window."""
    inside = [each for each in samples if window.start_ns <= each.time_ns <= window.end_ns]
    powers = {}
    for rail in dict.fromkeys(rail for each in inside for rail in each.values):
        spans = meter.spans(rail, [each for each in inside if rail in each.values])
        if (count := len(spans)) >= _PARTS:
            parts = (
                spans[part * count // _PARTS : (part + 1) * count // _PARTS]
                for part in range(_PARTS)
            )
            scatter_w = estimate(list(map(_mean_w, parts))).noise or 0.0
            watts = _mean_w(spans)
            noise_w = max(scatter_w, _LEAST_NOISE * abs(watts), meter.step_w(rail) / 2)
            powers[rail] = Power(round(watts, 4), round(noise_w, 4))
    return powers


def _mean_w(spans: Sequence[PowerSpan]) -> float:
    total_ns = sum(each.duration_ns for each in spans)
    return sum(each.watts * each.duration_ns for each in spans) / total_ns


def _measure_all(
    runner: CaseRunner, meter: Meter, cases: Sequence[Case], run: RunWriter
) -> Counter[str]:
    """Saves the energy of each case, and counts the reasons why any has none."""
    reasons: Counter[str] = Counter()
    title = f"Measuring the energy of {counted(len(cases), 'case')}"
    with (
        progress.stage(title, len(cases)) as advance,
        runner.groups_with_workers(cases) as groups,
    ):
        for worker, group in groups:
            idle = None
            for done, case in enumerate(group):
                try:
                    if idle is None or done % CASES_PER_IDLE_READING == 0:
                        idle = read_power(meter, worker, None)
                    record = runner.record(case)
                    record.energy = _measure(runner, meter, worker, case, idle)
                    run.save_case(record)
                except (NoReadingError, MachineError) as error:
                    reasons[scrub(str(error))] += 1
                advance(1)
    return reasons


def _measure(
    runner: CaseRunner, meter: Meter, worker: RestartingWorker, case: Case, idle: PowerReading
) -> EnergyRecord:
    ready = runner.ready_or_probed(worker, case)
    if isinstance(ready, Ended):
        raise NoReadingError(ready.reason)
    powers, window = read_power(meter, worker, ready, case.sampling.timeout_ns)
    return EnergyRecord(
        iterations=window.iterations,
        elapsed_ns=window.end_ns - window.start_ns,
        running=powers,
        idle=idle.powers,
    )
