"""The trace stage, held against what the simulator says that its CUPTI saw."""

import json
import shutil
from collections import defaultdict

import msgspec
import numpy as np
import pytest

from bench.model.summary import NO_TRACE, Status
from bench.store.archive import read_case_timeline
from tests.product import simulator_environment
from tests.real_libraries.compiler import shared_library
from tests.simulator import build

TRACED = {"SIM_CUPTI": "ok"}
PRECOMP = "IMPLICIT_PRECOMP_GEMM"


def trace_notes(outcome):
    return [note for note in outcome.summary.notes if note.startswith(NO_TRACE)]


def logged_pass(product, timeline):
    """The log's records of exactly the timeline's operations, found by their spacing."""
    logged = product.log("traced")
    starts = np.array([each["start_ns"] for each in logged])
    wanted = np.diff(np.sort(timeline.ops.start_ns))
    gaps = np.diff(starts)
    ends = [at for at, each in enumerate(logged) if each["name"] == "bench_clock_probe"]
    for end in reversed(ends):
        first = end - len(timeline.ops)
        if first >= 0 and np.array_equal(gaps[first : end - 1], wanted):
            return logged[first:end]
    raise AssertionError("the timeline is no pass of the log")


def test_cupti_is_found_under_a_driver_of_a_newer_cuda(product):
    outcome = product.sweep(overrides="driver_version=14000", variables=TRACED)
    assert (outcome.summary.environment["cuda"], trace_notes(outcome)) == ("14.0", [])
    assert outcome.rows["IMPLICIT_GEMM"].trace.kernels


def test_a_host_bound_sweep_shows_the_kernels_and_gaps_that_truly_ran(product):
    algorithms = ["IMPLICIT_GEMM", PRECOMP, "FFT_TILING", "DIRECT"]
    outcome = product.sweep(
        "--full", scenario="host-bound", variables=TRACED, algorithms=algorithms
    )
    assert (outcome.status, trace_notes(outcome)) == (0, [])
    assert outcome.rows["DIRECT"].trace is None

    for name, kernels in (("IMPLICIT_GEMM", 1), (PRECOMP, 2), ("FFT_TILING", 4)):
        record = outcome.rows[name]
        trace, timeline = record.trace, read_case_timeline(outcome.folder, record.id)
        logged = logged_pass(product, timeline)
        per_iteration = kernels + 2
        assert timeline.source.simulated
        assert len(logged) == per_iteration * (trace.iterations + 1)
        assert not any(each["name"] == "event" for each in logged)

        true_ns = defaultdict(float)
        for index in range(per_iteration, len(logged)):
            op, position = logged[index], index % per_iteration
            where = "inside" if 0 < position < kernels else "between"
            true_ns[where] += (op["start_ns"] - logged[index - 1]["end_ns"]) / trace.iterations
            true_ns[position] += (op["end_ns"] - op["start_ns"]) / trace.iterations
        assert sum(trace.inside_ns.values()) == pytest.approx(true_ns["inside"], abs=1)
        assert sum(trace.between_ns.values()) == pytest.approx(true_ns["between"], abs=1)
        assert trace.traced_ns == pytest.approx(sum(true_ns.values()), abs=1)
        times_ns = [kernel.time_ns for kernel in trace.kernels]
        assert times_ns == pytest.approx([true_ns[at] for at in range(kernels)], abs=1)
        assert trace.between_ns["launch"] > trace.between_ns["turnaround"]
        assert len(msgspec.json.encode(trace)) < 900

    assert [kernel.helper for kernel in outcome.rows[PRECOMP].trace.kernels] == ["offsets", None]
    assert "simulated_computeOffsetsKernel" in outcome.stdout
    assert "Gaps from kernel to kernel" in (outcome.folder / "summary.md").read_text()
    assert "inside a cuDNN call are not measured" not in outcome.stdout
    explained = product.run("explain", outcome.folder, "--only", PRECOMP, "--json")
    (device,) = json.loads(explained.stdout)["devices"]
    ops = read_case_timeline(outcome.folder, outcome.rows[PRECOMP].id).ops
    assert (device["kernels"], device["memsets"]) == (len(ops) * 3 / 4, len(ops) / 4)
    assert device["busy_ns"] == ops.duration_ns.sum()
    # No process that timed anything had CUPTI in it.
    timing = {span["pid"] for span in product.log("span")}
    assert not timing & {each["pid"] for each in product.log("subscribe")}


@pytest.mark.parametrize(
    ("mode", "words"),
    [("denied", "sudo"), ("segv", "SIGSEGV"), ("silent", "no work")],
)
def test_without_a_working_cupti_the_events_are_kept_and_it_is_said_once(product, mode, words):
    outcome = product.sweep(
        "--full", variables={"SIM_CUPTI": mode}, algorithms=["IMPLICIT_GEMM", PRECOMP]
    )
    assert (outcome.status, set(outcome.statuses.values())) == (0, {"ok"})
    assert all(row.repeats and row.trace is None for row in outcome.rows.values())
    (note,) = trace_notes(outcome)
    assert words in note
    assert " ".join((outcome.stdout + outcome.stderr).split()).count("are not measured") == 1


def test_a_killed_trace_worker_costs_one_trace_and_a_resumed_run_makes_it_up(product):
    settings = {"algorithms": ["WINOGRAD", PRECOMP]}
    first = product.sweep(variables={"SIM_CUPTI": "winograd"}, **settings)
    assert (first.status, set(first.statuses.values())) == (0, {"ok"})
    assert (first.rows["WINOGRAD"].trace, bool(first.rows[PRECOMP].trace)) == (None, True)
    (note,) = trace_notes(first)
    assert "of 1 of the cases" in note
    assert "SIGKILL" in note

    path = first.folder / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"complete": False}))
    second = product.sweep("--resume", variables=TRACED, **settings)
    assert trace_notes(second) == []
    assert second.rows["WINOGRAD"].trace.traced_ns
    assert second.rows["WINOGRAD"].repeats == first.rows["WINOGRAD"].repeats
    assert second.rows[PRECOMP] == first.rows[PRECOMP]


def test_a_cupti_that_always_crashes_is_given_up_on(product):
    limits = ["1MiB", "2MiB", "3MiB", "4MiB", "5MiB"]
    outcome = product.sweep(variables={"SIM_CUPTI": "abort"}, workspace=limits)
    assert {record.status for record in outcome.summary.cases} == {Status.OK}
    (note,) = trace_notes(outcome)
    assert note.startswith(f"{NO_TRACE}, so")
    assert len({each["pid"] for each in product.log("traced")}) == 3


@pytest.mark.parametrize("mode", ["drops", "untimed"])
def test_lost_records_are_counted_and_never_shown_as_gaps(product, mode):
    outcome = product.sweep("--full", variables={"SIM_CUPTI": mode}, scenario="gpu-bound")
    (record,) = outcome.summary.cases
    trace, timeline = record.trace, read_case_timeline(outcome.folder, record.id)
    if mode == "drops":
        assert trace.dropped_records == product.log("flush")[-1]["dropped"]
    else:
        assert trace.dropped_records == len(timeline.calls) - len(timeline.ops)
    assert trace.dropped_records > 0
    assert (trace.traced_ns, trace.between_ns, trace.inside_ns) == (None, None, None)
    assert f"CUPTI dropped {trace.dropped_records} record" in outcome.stdout


def test_nvtx_marks_the_case_its_passes_and_its_steps(product, tmp_path):
    source = """#include <stdio.h>
        static FILE *file(void) { static FILE *f; return f ? f : (f = fopen("ranges", "a")); }
        int nvtxRangePushA(const char *name) { return fprintf(file(), "%s(", name); }
        int nvtxRangePop(void) { return fputs(")", file()), -1; }"""
    shared_library(source, tmp_path / "libnvToolsExt.so.1")
    path = f"{tmp_path}:{simulator_environment()['LD_LIBRARY_PATH']}"
    variables = {"LD_LIBRARY_PATH": path, "SIM_CUPTI": "taken"}
    outcome = product.sweep("--full", "--nvtx", variables=variables)
    (record,) = outcome.summary.cases
    ranges = (tmp_path / "ranges").read_text()
    assert record.status is Status.OK
    assert ranges.startswith(f"{record.id}(conv()")
    assert "stream(conv()relu()memset()conv()" in ranges
    assert ranges.count("(") == ranges.count(")")
    assert "With --nvtx" in outcome.stdout
    assert "outside nsys" in trace_notes(outcome)[0]


def test_each_of_several_cudnns_is_traced_in_its_own_process(product, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    for library in build.build().glob("libcudnn*.so.*"):
        shutil.copy(library, other)
    outcome = product.sweep("--cudnn", other, variables=TRACED)
    subjects = [
        read_case_timeline(outcome.folder, each.id).source.subject for each in outcome.summary.cases
    ]
    assert subjects == [each.id for each in outcome.summary.cases]
    assert len({each["pid"] for each in product.log("traced")}) == len(subjects) == 2
