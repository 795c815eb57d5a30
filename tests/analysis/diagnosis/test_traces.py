import numpy as np

from bench.analysis.diagnosis.traces import kernel_pairs, usual_pace_ns
from bench.model.timeline import Calls, Ops, Ranges, TraceSource
from bench.trace.builder import TimelineBuilder


def traced_loop():
    """Calls 100 ns apart, but for one hole. `main` is queued during `helper`, and waits 7 ns."""
    began = np.array([0, 100, 200, 1300, 1400])
    builder = TimelineBuilder()
    builder.add(Ranges.of(start_ns=began, end_ns=began + 20, name=builder.name("conv")))
    for order, (name, start, end) in enumerate((("helper", 12, 30), ("main", 37, 60))):
        correlation, called = 2 * np.arange(len(began)) + order + 1, began + 10 * order
        launch = builder.name("cudaLaunchKernel")
        builder.add(
            Calls.of(start_ns=called, end_ns=called + 9, name=launch, correlation=correlation)
        )
        times = {"start_ns": began + start, "end_ns": began + end}
        builder.add(Ops.of(name=builder.name(name), correlation=correlation, **times))
    return builder.build(TraceSource("test"))


def test_one_hole_does_not_move_the_traced_pace():
    assert usual_pace_ns(traced_loop(), steps=1) == 100


def test_only_a_gap_before_a_queued_kernel_is_the_devices():
    pairs = {
        (pair.before, pair.after): (pair.median_ns, pair.queued_ns)
        for pair in kernel_pairs(traced_loop(), steps=1)
    }
    assert pairs == {("helper", "main"): (7, 7), ("main", "helper"): (52, 0)}
