"""Reads the power at idle and then twice under one load, as a sweep's energy stage does."""

from dataclasses import replace

from bench.board.board import open_board
from bench.board.meter import NoMeterError
from bench.model.candidate import Algorithm
from bench.model.case import Case, Step, StepKind
from bench.model.energy import supply_of, widest_supply
from bench.runner.energy import NoReadingError, PowerReading, read_power
from bench.runner.messages import Ended, Locate
from bench.runner.process import START_TIMEOUT_NS, RestartingWorker
from tests.gpu_check.cases import CONV, SAMPLING, case_of
from tests.gpu_check.findings import CannotRun, Findings, Scale
from tests.gpu_check.workers import probe

_SETTLED_WITHIN = 0.1  # of the power that the load adds
_SAME_PACE_WITHIN = 0.05
_PLAUSIBLE_W = (1, 2000)  # A mistake in the units is a factor of a thousand.
_OVER_THE_LIMIT = 1.1


def run(findings: Findings, scale: Scale) -> None:
    """Records that there is no sensor, or else judges its readings."""
    with RestartingWorker() as worker:
        uuid = worker.ask(Locate(), START_TIMEOUT_NS)
    if isinstance(uuid, Ended):
        raise CannotRun(uuid.reason)
    with open_board(uuid) as board, RestartingWorker() as worker:
        try:
            meter = board.meter()
        except NoMeterError as error:
            findings.answer(f"There is no power sensor: {error}.")
            return
        if (ready := probe(worker, findings, _load(scale)).ready) is None:
            findings.inconclusive("the load cannot run")
            return
        try:
            readings = [read_power(meter, worker, each) for each in (None, ready, ready)]
        except NoReadingError as error:
            findings.expect(False, f"the power cannot be read: {error}")
            return
        limit_w = board.describe()["power_limit_w"]
    judge(findings, *readings, limit_w=limit_w if isinstance(limit_w, float) else None)


def judge(
    findings: Findings,
    idle: PowerReading,
    first: PowerReading,
    second: PowerReading,
    limit_w: float | None,
) -> None:
    """The second reading has had the whole of the first to settle in, so the two must agree."""
    readings = {"idle_w": idle, "first_w": first, "second_w": second}
    rails = [rail for rail in second.powers if rail in idle.powers and rail in first.powers]
    for rail in rails:
        watts = {name: reading.powers[rail].watts for name, reading in readings.items()}
        findings.row("Rails", {"rail": rail, "covers": supply_of(rail).covers} | watts)
    if (supply := widest_supply(rails)) is None:
        findings.inconclusive("no rail is known to feed the GPU")
        return
    rest, early, late = (supply.power(reading.powers) for reading in readings.values())
    added_w = late.watts - rest.watts
    findings.answer(f"{supply.name} gives {rest.watts:.3g} W idle and {late.watts:.3g} W loaded.")
    least_w, most_w = _PLAUSIBLE_W
    most = _OVER_THE_LIMIT * limit_w if limit_w else most_w
    findings.expect(
        least_w <= late.watts <= most,
        f"the load takes {late.watts:.3g} W, for {least_w} to {most:.0f} W",
    )
    unsteady = abs(_pace_ns(first) / _pace_ns(second) - 1) > _SAME_PACE_WITHIN
    excuse = "the load's pace changed" if unsteady else None
    noise_w = rest.noise_w + late.noise_w
    findings.expect(
        added_w > noise_w, f"it adds {added_w:.3g} W, beside a noise of {noise_w:.2g} W", excuse
    )
    findings.expect(
        abs(early.watts - late.watts) <= max(_SETTLED_WITHIN * added_w, late.noise_w),
        f"the first reading is {early.watts:.3g} W, and a later one {late.watts:.3g} W",
        excuse,
    )
    if parts := widest_supply(set(rails) - set(supply.rails)):
        inner = parts.power(second.powers)
        findings.expect(
            inner.watts <= late.watts + late.noise_w + inner.noise_w,
            f"{parts.name} gives {inner.watts:.3g} W, as a part of {supply.name}",
        )


def _load(scale: Scale) -> Case:
    """Returns a case that keeps the GPU busy however slow the host is."""
    name = {Scale.FULL: "batched", Scale.QUICK: "tiny"}[scale]
    case = case_of(name, Algorithm.IMPLICIT_GEMM, "fp32", SAMPLING[scale])
    return replace(case, sequence=(*CONV, Step(StepKind.FILL, 64 << 20)))


def _pace_ns(reading: PowerReading) -> float:
    window = reading.window
    return (window.end_ns - window.start_ns) / window.iterations
