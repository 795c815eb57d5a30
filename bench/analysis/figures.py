"""One case's figures across its repeats. Means throughout, so that rare holes count."""

from bench.analysis.estimate import Estimate, estimate
from bench.analysis.ticks import errors_in_ticks, tick_ns
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Pass


def pace(record: CaseRecord, figure: Figure) -> Estimate | None:
    """A time per iteration that can be ranked. No iteration takes no time, so zero is unknown."""
    values = [value for value in record.samples(figure) if value > 0]
    if not values:
        return None
    return estimate(values, tick_ns(record) * errors_in_ticks(record).get(figure, 0.0))


def tflops(record: CaseRecord) -> float | None:
    """The direct method's operations over the convolution's time, whichever algorithm ran."""
    conv_ns = record.mean(Figure.CONV)
    return record.flops / conv_ns / 1e3 if conv_ns else None


def step_times_ns(record: CaseRecord) -> dict[str, float]:
    """The mean time of each step, by label."""
    times: dict[str, list[float]] = {}
    for repeat in record.repeats:
        for label, time_ns in repeat.step_ns.items():
            times.setdefault(label, []).append(time_ns)
    return {label: sum(values) / len(values) for label, values in times.items()}


def gpu_mhz(record: CaseRecord, which: Pass) -> float | None:
    """The mean GPU clock of one pass."""
    passes = (repeat.passes.get(which) for repeat in record.repeats)
    clocks = [ran.gpu_mhz for ran in passes if ran and ran.gpu_mhz]
    return sum(clocks) / len(clocks) if clocks else None


def pass_reasons(record: CaseRecord) -> dict[str, list[Pass]]:
    """Each reason why a pass left a figure empty in some repeat, with the passes that gave it."""
    reasons: dict[str, list[Pass]] = {}
    for repeat in record.repeats:
        for which, ran in repeat.passes.items():
            if ran.reason and which not in reasons.setdefault(ran.reason, []):
                reasons[ran.reason].append(which)
    return reasons
