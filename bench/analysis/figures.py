"""Combines a case's repeats into its figures. They are means, so that rare holes count."""

from math import sqrt

from bench.analysis.estimate import Estimate, estimate
from bench.model.axes import Cache
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Pass, PassRecord

# Standard deviations, in ticks. One interval reads either of two neighbouring multiples of the
# tick. A median or a percentile stays on one of them, however many launches there are.
_ONE_INTERVAL = 0.5
_ONE_STEP = 1 / sqrt(12)
_PACES = {Figure.STREAM: Pass.STREAM, Figure.QUEUED: Pass.QUEUED, Figure.GRAPH: Pass.GRAPH}
_NOT_RUN = PassRecord()


def pace(record: CaseRecord, figure: Figure) -> Estimate | None:
    """Returns a time per iteration with its noise, or None if it was not measured.

    No iteration takes no time, so a zero counts as not measured.
    """
    values = [value for value in record.samples(figure) if value > 0]
    if not values:
        return None
    tick = tick_ns(record)
    return estimate(values, tick and tick * errors_in_ticks(record).get(figure, 0.0))


def tflops(record: CaseRecord) -> float | None:
    """Returns the rate of work, counting the direct method's operations whatever ran."""
    conv_ns = record.mean(Figure.CONV)
    return record.flops / conv_ns / 1e3 if conv_ns else None


def step_times_ns(record: CaseRecord) -> dict[str, float]:
    """Returns the mean time of each step, by its label."""
    times: dict[str, list[float]] = {}
    for repeat in record.counted_repeats:
        for label, time_ns in repeat.step_ns.items():
            times.setdefault(label, []).append(time_ns)
    return {label: sum(values) / len(values) for label, values in times.items()}


def gpu_mhz(record: CaseRecord, which: Pass) -> float | None:
    """Returns the mean GPU clock of one pass."""
    passes = (repeat.passes.get(which) for repeat in record.counted_repeats)
    clocks = [ran.gpu_mhz for ran in passes if ran and ran.gpu_mhz]
    return sum(clocks) / len(clocks) if clocks else None


def pass_reasons(record: CaseRecord) -> dict[str, list[Pass]]:
    """Returns each reason why a pass left a figure empty, with the passes that gave it."""
    reasons: dict[str, list[Pass]] = {}
    for repeat in record.repeats:
        for which, ran in repeat.passes.items():
            if ran.reason and which not in reasons.setdefault(ran.reason, []):
                reasons[ran.reason].append(which)
    return reasons


def tick_ns(record: CaseRecord) -> int:
    """Returns the tick that the case was measured with, or 0 if none was recorded."""
    return max((repeat.tick_ns or 0 for repeat in record.repeats), default=0)


def errors_in_ticks(record: CaseRecord) -> dict[Figure, float]:
    """Returns the standard error that the event clock's ticks cause in each figure's mean.

    Repeats can agree closely and still be off together, so this sets a floor on their noise. The
    launches of a block can all start at the same point of a tick, so only blocks count as
    independent. The first repeat stands for all, since they share their sampling.
    """
    if not record.repeats:
        return {}
    first, repeats = record.repeats[0], len(record.counted_repeats)
    errors = {Figure.GAP_P50: _ONE_STEP, Figure.GAP_P99: _ONE_STEP, Figure.CONV: _ONE_STEP}
    if first.tick_ns is None:
        return errors  # With no tick known, `conv_ns` is a median or no better than one.
    if (blocks := first.passes.get(Pass.QUEUED_LAUNCHES, _NOT_RUN).blocks) > 0:
        errors[Figure.CONV] = _ONE_INTERVAL / sqrt(blocks * repeats)
        errors[Figure.DEVICE_GAP] = errors[Figure.CONV] * sqrt(len(record.sequence))
    for figure, name in _PACES.items():
        ran = first.passes.get(name, _NOT_RUN)
        if ran.blocks > 0 and ran.iterations > 0:
            # A warm block has two events in all, and a cold one has two for each iteration.
            shared_by = 1 if record.cache is Cache.COLD else ran.iterations / ran.blocks
            errors[figure] = _ONE_INTERVAL / sqrt(ran.blocks * repeats) / shared_by
    return errors
