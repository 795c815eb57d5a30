"""Finds the step that a program repeats: a range that it marks, or else a sequence of kernels."""

from dataclasses import dataclass

import numpy as np

from bench.model.columns import NONE, Ints, median, rows_where
from bench.model.timeline import OpKind, RangeKind
from bench.trace.analysis import Analysis
from bench.trace.devices import relabelled
from bench.trace.explanation import RepeatingStep
from bench.trace.linked import classify
from bench.trace.ranges import WHOLE_STEP, family

LEAST_STEPS = 3  # The first only marks where the second begins.
LEAST_SHARE_OF_KERNELS = 0.8

_START_UP_FACTOR = 2  # A first step that is this much longer than the median is left out.
_UNEVEN_FACTOR = 2  # Ranges are not steps if one has this many times the kernels of the median.
_FAMILIES = 20


@dataclass(frozen=True, eq=False)
class Steps:
    """A device's steps. Each runs from the end of one of these ops to the end of the next."""

    last_ops: Ints
    ends_ns: Ints
    kernels: int  # in a typical step, on the busiest stream
    range: str | None

    def summary(self) -> RepeatingStep:
        """Returns the steps' number, mean and spread."""
        times_ns = np.diff(self.ends_ns)
        return RepeatingStep(
            count=len(times_ns),
            mean_ns=round(times_ns.mean()),
            deviation_ns=round(times_ns.std(ddof=1)),
            kernels=self.kernels,
            range=self.range,
        )


def find_steps(analysis: Analysis, device: int) -> Steps | None:
    """Returns the steps of a device's busiest stream, or None unless most of its work repeats."""
    if analysis.scope.range is not None or len(analysis.timeline.recorded):
        return None  # The time between two steps would hold time that does not count.
    kernels = _busiest_stream(analysis, device)
    if len(kernels) < LEAST_STEPS:
        return None
    name, lasts = _marked_steps(analysis, kernels)
    if name is None and not _has_few_profiler_steps(analysis):
        lasts = _repeated_sequence(analysis.linked.ops.name[kernels])
    if len(lasts) < LEAST_STEPS:
        return None
    times_ns = np.diff(analysis.linked.ops.end_ns[kernels[lasts]])
    lasts = lasts[np.argmax(times_ns <= _START_UP_FACTOR * median(times_ns)) :]
    if len(lasts) < LEAST_STEPS:
        return None
    last_ops = kernels[lasts]
    return Steps(last_ops, analysis.linked.ops.end_ns[last_ops], median(np.diff(lasts)), name)


def _busiest_stream(analysis: Analysis, device: int) -> Ints:
    """Returns the kernels and graphs in scope of the stream that has the most, in order."""
    ops = analysis.linked.ops
    computes = analysis.linked.is_kernel | (ops.kind == OpKind.GRAPH)
    streams = analysis.linked.streams(computes & analysis.counted & (ops.device == device))
    return max(streams.values(), key=len, default=np.empty(0, np.int64))


def _marked_steps(analysis: Analysis, kernels: Ints) -> tuple[str | None, Ints]:
    """Returns the outermost range that repeats and launches most kernels, and where each ends.

    Launches on any thread count, since a backward pass has a thread of its own.
    """
    linked, ranges = analysis.linked, analysis.timeline.ranges
    process = linked.ops.process[kernels[0]]
    ranges = ranges.take((ranges.kind == RangeKind.ANNOTATION) & (ranges.process == process))
    found: tuple[str | None, Ints] = (None, kernels[:0])
    if not len(ranges):
        return found
    launched = linked.has_launch[kernels]
    called_ns = np.maximum.accumulate(np.where(launched, linked.called_ns[kernels], NONE))
    firsts, pasts = (np.searchsorted(called_ns, each) for each in (ranges.start_ns, ranges.end_ns))
    keys, labels = relabelled(analysis.timeline.names, ranges.name, _unnumbered)
    totals = np.bincount(keys, pasts - firsts)
    for key in np.argsort(-totals, kind="stable")[:_FAMILIES].tolist():
        own = rows_where((keys == key) & (pasts > firsts))
        own = own[np.argsort(firsts[own], kind="stable")]
        if len(own) < LEAST_STEPS or totals[key] < LEAST_SHARE_OF_KERNELS * launched.sum():
            continue
        sizes = np.diff(pasts[own])
        apart = (firsts[own[1:]] >= pasts[own[:-1]]).all()
        even = sizes.max() <= _UNEVEN_FACTOR * median(sizes)
        if apart and even and (found[0] is None or len(own) < len(found[1])):
            found = (labels[key], pasts[own] - 1)
    return found


def _has_few_profiler_steps(analysis: Analysis) -> bool:
    """Tells whether PyTorch marked too few steps, so that what repeats is a layer inside one."""
    timeline = analysis.timeline
    marked = classify(timeline.names, timeline.ranges.name, lambda name: family(name) == WHOLE_STEP)
    return 0 < int(marked.sum()) < LEAST_STEPS


def _unnumbered(name: str) -> str:
    """Returns a range's name without its counter, so that `frame 1` and `frame 2` are one range."""
    return family(name).rstrip("0123456789").rstrip(" _:=") or "numbered"


def _repeated_sequence(names: Ints) -> Ints:
    """Returns the last position of each repeat of a sequence that makes up most of the names.

    The period is the distance at which the quarter in the middle comes again.
    """
    count = len(names)
    text = names.astype(">u4")
    text |= 1 << 31  # This bit marks each name's first byte, so that a match begins at one.
    data, size = text.tobytes(), text.itemsize
    first = 3 * count // 8
    middle = data[size * first : size * (first + max(1, count // 4))]
    again = data.find(middle, size * (first + 1))
    if again < 0 or again % size:
        return np.empty(0, np.int64)
    period = again // size - first
    breaks = rows_where(names[period:] != names[:-period])
    begin = int(breaks[breaks < first].max(initial=-1)) + 1
    end = int(breaks[breaks >= first].min(initial=count - period)) + period
    if end - begin < LEAST_SHARE_OF_KERNELS * count:
        return np.empty(0, np.int64)
    return np.arange(begin + period - 1, end, period)
