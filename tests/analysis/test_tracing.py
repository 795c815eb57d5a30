"""Findings from a made-up traced pass."""

from bench.analysis.tracing import trace_findings
from bench.model.timeline import TraceSource
from bench.trace.builder import TimelineBuilder

OFFSETS, GEMM = "_Z20computeOffsetsKernelPi", "gemm"


def made_up_pass(iterations=4):
    """conv is two kernels and relu one. The host is 100 µs per iteration, and late for each."""
    builder = TimelineBuilder()
    launches = ((OFFSETS, 0, 5), (GEMM, 20, 30), ("relu_kernel", 70, 10))
    for iteration in range(iterations):
        at = 100_000 * iteration
        builder.range("conv", at, at + 40_000)
        builder.range("relu", at + 40_000, at + 100_000)
        for index, (name, called_us, length_us) in enumerate(launches):
            called, link = at + 1000 * called_us, {"correlation": 3 * iteration + index}
            builder.call("cudaLaunchKernel", called, called + 10_000, **link)
            builder.op(name, called + 12_000, called + 12_000 + 1000 * length_us, **link)
    return builder.build(TraceSource("CUPTI", "a case µ", origin_ns=0))


def test_gaps_are_split_by_place_and_cause_and_add_up_with_the_kernels():
    found = trace_findings(made_up_pass(), steps=2)
    assert (found.iterations, found.traced_ns, found.gap_max_ns) == (3, 100_000, 20_000)
    assert [(each.name, each.helper, each.launches, each.time_ns) for each in found.kernels] == [
        ("computeOffsetsKernel", "offsets", 1, 5000),
        (GEMM, None, 1, 30_000),
    ]
    assert found.inside_ns == {"launch": 10_000, "host_work": 3000, "turnaround": 2000}
    assert found.between_ns == {"launch": 20_000, "host_work": 16_000, "turnaround": 4000}


def test_a_pass_that_lost_records_gives_kernels_but_no_gaps():
    found = trace_findings(made_up_pass(), steps=2, dropped_records=1)
    assert (len(found.kernels), found.traced_ns, found.inside_ns) == (2, None, None)


def test_a_pass_whose_kernels_were_all_lost_gives_nothing():
    builder = TimelineBuilder()
    for at in range(3):
        builder.range("conv", at, at + 1)
    found = trace_findings(builder.build(TraceSource("CUPTI")), steps=1)
    assert (found.kernels, found.traced_ns, found.between_ns) == ([], None, None)
