"""The tables of the traced pass, from made-up summaries."""

from bench.model.summary import TracedKernel, TraceRecord
from tests.views.summaries import GEMM, MIB, PRECOMP, US, full_group, prose, record, tables

KERNELS = [
    TracedKernel(name="computeOffsetsKernel", helper="offsets", launches=1, time_ns=10 * US),
    TracedKernel(name="[bold]gemm", launches=2, time_ns=30 * US),
]


def trace(**fields):
    figures = {
        "iterations": 100,
        "gpu_mhz": 1300,
        "traced_ns": 110 * US,
        "kernels": KERNELS,
        "inside_ns": {"launch": 12 * US, "turnaround": 3 * US},
        "between_ns": {"turnaround": 5 * US, "host_work": 1},
        "gap_max_ns": 20_000,
    }
    return TraceRecord(**figures | fields)


def test_a_traced_case_shows_its_kernels_its_gaps_and_what_tracing_cost():
    text = prose(record(PRECOMP, 100, trace=trace()))
    assert f"{PRECOMP} computeOffsetsKernel offsets 1 10.0 25% [bold]gemm 2 30.0 75%" in text
    assert "idle turnaround launch longest" in text
    assert "between 5.0 5.0 0.0 20.0 10.0 (10%) inside 15.0 3.0 12.0" in text
    assert "inside a cuDNN call are not measured" not in text


def test_a_cost_that_may_not_be_cuptis_is_marked():
    assert "clocks differ" in prose(record(GEMM, 100, trace=trace(gpu_mhz=900)))
    assert "10.0 (10%)?" in prose(record(GEMM, 100, trace=trace(gap_max_ns=900_000)))


def test_a_long_list_of_kernels_keeps_the_longest_in_order_and_sums_the_rest():
    kernels = [TracedKernel(name=f"k{n}", launches=1, time_ns=n * US) for n in range(1, 10)]
    text = prose(record(GEMM, 100, trace=trace(kernels=kernels)))
    assert f"{GEMM} k6 1 6.0" in text
    assert "k9 1 9.0 20% 5 others 5 15.0 33%" in text


def test_kernels_that_change_with_the_limit_are_named_with_or_without_a_trace():
    small = record(GEMM, 100, limit=MIB, kernels=["plain"])
    large = record(GEMM, 90, kernels=["tiled", "tiled"])
    said = f"{GEMM} changes kernels with the limit: at 1MiB, plain; at 256MiB, 2 × tiled."
    assert said in prose(small, large)
    small.kernels, small.trace, large.trace = None, trace(kernels=KERNELS[:1]), trace()
    assert "changes kernels with the limit: at 1MiB, computeOffsetsKernel [helper" in prose(
        small, large
    )
    small.trace = trace()
    assert "No algorithm's kernels change with the workspace limit." in prose(small, large)


def test_the_tables_grow_with_algorithms_and_not_with_cases():
    cases = full_group(limits=[n * MIB for n in range(300, 330)])
    for case in cases:
        case.trace = trace() if case.repeats else None
    assert tables(*cases).count("computeOffsetsKernel") == 7
