"""Writes run folders with made-up launches, and reads the data of pages."""

import json
import re

import numpy as np

from bench.model.timeline import Calls, Ops, Ranges, TraceSource
from bench.store.archive import encode_archive, encode_trace, launch_file, trace_file
from bench.store.writer import encode_summary
from bench.trace.builder import TimelineBuilder

STEP_NS, CALL_NS, FLOOR_NS = 8000, 9000, 1000
HOSTILE = '</script><img src=x onerror=alert(1)><a href="x">%{y}</a>&amp;'


def launches(record, count, late_ns=0, spikes=(), seed=0):
    """One free-running block. Each convolution waits `late_ns`; `spikes` are (launch, wait)."""
    step = np.arange(count) % len(record.sequence)
    jitter_ns = np.random.default_rng(seed).integers(0, 200, (2, count))
    took_ns = np.where(step == 0, int(record.repeats[0].conv_ns), STEP_NS) + jitter_ns[0]
    gap_ns = FLOOR_NS + jitter_ns[1]
    stall_ns = np.where(step == 0, late_ns, 0)
    for launch, wait_ns in spikes:
        stall_ns[launch] = wait_ns
    end_ns = np.cumsum(gap_ns + stall_ns + took_ns)
    start_ns = end_ns - took_ns - stall_ns
    returned_ns = np.where(stall_ns > 0, start_ns + stall_ns, start_ns - 2 * FLOOR_NS)
    zeros = np.zeros(count, np.int64)
    return {
        **dict.fromkeys(("pass", "block", "unattributed_ns", "clock_error_ns"), zeros),
        "iteration": np.arange(count) // len(record.sequence),
        "step": step,
        "start_ns": start_ns,
        "end_ns": end_ns,
        "gap_ns": gap_ns,
        "stall_ns": stall_ns,
        "host_start_ns": returned_ns - np.maximum(CALL_NS, stall_ns),
        "host_end_ns": returned_ns,
    }


def traced_pass(record, iterations=40):
    """A loop that waits for its host, and whose convolution is a helper and a main kernel."""
    builder = TimelineBuilder()
    kernels = builder.names(("computeOffsetsKernel", "gemm", *record.sequence[1:]))
    number = np.arange(iterations * len(kernels))
    called_ns = number * 20_000
    shared = {"start_ns": called_ns, "end_ns": called_ns + CALL_NS, "correlation": number}
    builder.add(Calls.of(name=builder.name("cuLaunchKernel"), **shared))
    shared |= {"start_ns": called_ns + 12_000, "end_ns": called_ns + 12_000 + STEP_NS}
    builder.add(Ops.of(name=np.resize(kernels, len(number)), **shared))
    steps_ns = called_ns[number % len(kernels) != 1]
    names = np.resize(builder.names(record.sequence), len(steps_ns))
    builder.add(
        Ranges.of(start_ns=steps_ns, end_ns=[*steps_ns[1:], steps_ns[-1] + 20_000], name=names)
    )
    return builder.build(TraceSource("made up"))


def write_run(folder, summary, count=60, spikes=()):
    """Each repeat gets `count` launches, late by what its case loses. The last has the spikes."""
    (folder / "launches").mkdir(parents=True)
    (folder / "summary.json").write_bytes(encode_summary(summary))
    (folder / "traces").mkdir()
    for record in summary.cases:
        if record.trace:
            trace_file(folder, record.id).write_bytes(encode_trace(traced_pass(record)))
        for number, repeat in enumerate(record.repeats):
            late_ns = int(repeat.stream_ns - repeat.queued_ns)
            own = spikes if number == len(record.repeats) - 1 else ()
            columns = launches(record, count, late_ns, own, seed=number)
            launch_file(folder, record.id, number).write_bytes(encode_archive(columns))
    return folder


def page_data(page):
    """What a page's scripts are given."""
    return json.loads(re.search(rb'id="data">(.*?)</script>', page, re.DOTALL)[1])


def page_markup(page):
    """A page without its data and scripts."""
    return page[: page.index(b"<script")].decode()
