"""Runs one short pass of a case under CUPTI, and turns its activity records into a timeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.board.remedies import how_to_permit
from bench.gpu.context import GpuContext
from bench.gpu.cupti import CALLBACK_DOMAINS, Activity, ActivityCollector, ActivityKind
from bench.gpu.cupti_api import CannotTraceError
from bench.gpu.failure import CaseError
from bench.gpu.timer import Timer
from bench.model.columns import NONE, Ints
from bench.model.summary import Status
from bench.model.timeline import (
    Calls,
    CopyDirection,
    OpKind,
    Ops,
    Overheads,
    Ranges,
    Timeline,
    TraceSource,
)
from bench.runner.messages import Trace, Traced
from bench.trace.builder import TimelineBuilder
from bench.trace.ranges import traced_pace_ns
from bench.worker.blocks import BlockRunner, WallPace, iterations_in
from bench.worker.workload import Workload

_MOST_OPERATIONS = 2048
_FEWEST_ITERATIONS = 3

FORMAT = "CUPTI"
OPERATIONS = (ActivityKind.CONCURRENT_KERNEL, ActivityKind.MEMSET, ActivityKind.MEMCPY)
DIRECTIONS = {1: CopyDirection.TO_DEVICE, 2: CopyDirection.TO_HOST}
PAGEABLE = 1
ON_A_THREAD = 2
OVERHEADS = {
    1: "Driver Compiler",
    1 << 16: "Buffer Flush",
    2 << 16: "Instrumentation",
    3 << 16: "Resource",
    4 << 16: "Runtime Triggered Module Loading",
    5 << 16: "Lazy Function Loading",
    6 << 16: "Command Buffer Full",
    7 << 16: "Activity Buffer Request",
    8 << 16: "UVM Activity Init",
}


def trace_case(
    context: GpuContext, timer: Timer, collector: ActivityCollector, request: Trace
) -> Traced:
    """Warms the case while it is already being traced, then keeps the records of one block."""
    case = request.ready.case
    with Workload(context, case, request.ready.choice) as workload:
        steps = collector.numbered(workload.steps())
        workload.run(steps)
        with collector.recording():
            collector.discard()
            workload.run(steps)  # CUPTI sets itself up at each kernel's first launch.
            most_iterations = _MOST_OPERATIONS // _operations_seen(collector)
            pace = WallPace(keep_least=True)  # A disturbance only ever adds time.
            blocks = BlockRunner(timer, case.sampling.warmup_ns, request.clock_moves)
            blocks.warm_and_learn_pace(
                lambda iterations: timer.run_without_events(steps, iterations)[1],
                pace,
                lambda: most_iterations,
                gated=False,
            )
            collector.discard()
            wanted = iterations_in(request.duration_ns, pace.ns, most_iterations)
            stamps, gpu_mhz = timer.run_without_events(steps, max(_FEWEST_ITERATIONS, wanted))
            offset_ns = collector.clock_offset_ns()
            activity = collector.take()
    labels = [step.label for step in steps]
    timeline, dropped = pass_timeline(
        activity, labels, stamps + offset_ns, context.device.name, case.id
    )
    traced_ns = None if dropped else traced_pace_ns(timeline, len(labels))
    return Traced(timeline, traced_ns, dropped, gpu_mhz, workload.given_bytes)


def _operations_seen(collector: ActivityCollector) -> int:
    activity = collector.take()
    operations = sum(len(activity.records[kind]) for kind in OPERATIONS) or activity.dropped
    if not operations:
        raise CannotTraceError(
            f"CUPTI recorded no work on the GPU. It may lack permission. {how_to_permit()}"
        )
    return operations


def pass_timeline(
    activity: Activity, labels: Sequence[str], stamps_ns: Ints, device: str, subject: str
) -> tuple[Timeline, int]:
    """Returns a pass's timeline, counted from its first call, and how many records it lacks.

    The pass is one opening iteration, which is left out, and then the calls between `stamps_ns`.
    Those are on CUPTI's clock.
    """
    links = activity.records[ActivityKind.EXTERNAL_CORRELATION]
    step_of = {
        correlation: number - len(labels) - 1
        for number, correlation in links.tolist()
        if number > len(labels)
    }
    first, last = min(step_of, default=1), max(step_of, default=0)
    origin_ns = int(stamps_ns[0])
    builder = TimelineBuilder()
    lacking = activity.dropped
    calls = []
    for kind in (*OPERATIONS, *CALLBACK_DOMAINS):
        records = activity.records[kind]
        records = records[(records["correlationId"] >= first) & (records["correlationId"] <= last)]
        timed = records[(records["start"] > 0) & (records["end"] >= records["start"])]
        lacking += len(records) - len(timed)
        if kind in OPERATIONS:
            builder.add(activity_ops(builder, activity, kind, timed, origin_ns))
            builder.device_names |= dict.fromkeys(set(timed["deviceId"].tolist()), device)
        else:
            calls.append(activity_calls(builder, activity, kind, timed, origin_ns))
    all_calls = Calls.joined(calls)
    if not len(all_calls) and not lacking:
        raise CaseError(Status.FAILED, "no CUDA call could be tied to a step of the pass")
    builder.add(all_calls)
    builder.add(_steps(builder, labels, stamps_ns - origin_ns, all_calls, step_of))
    builder.add(_overheads(builder, activity.records[ActivityKind.OVERHEAD], origin_ns))
    caution = f"CUPTI dropped {lacking:,} records, so some gaps may be work that was not recorded."
    source = TraceSource(
        FORMAT, subject, cautions=(caution,) if lacking else (), warmed=True, origin_ns=0
    )
    return builder.build(source), lacking


def _times(records: NDArray[Any], origin_ns: int) -> dict[str, Ints]:
    return {f"{end}_ns": records[end].astype(np.int64) - origin_ns for end in ("start", "end")}


def activity_ops(
    builder: TimelineBuilder,
    activity: Activity,
    kind: ActivityKind,
    records: NDArray[Any],
    origin_ns: int,
) -> Ops:
    """Returns CUPTI's records of one kind of operation as a table."""
    columns: dict[str, Any] = {
        "device": records["deviceId"],
        "stream": records["streamId"],
        "correlation": records["correlationId"],
        **_times(records, origin_ns),
    }
    if kind is ActivityKind.CONCURRENT_KERNEL:
        names = (activity.kernel_names[address] for address in records["name"].tolist())
        return Ops.of(name=builder.names(names), **columns)
    columns["size_bytes"] = records["bytes"]
    if kind is ActivityKind.MEMSET:
        return Ops.of(name=builder.name("memset"), kind=OpKind.MEMSET, **columns)
    return Ops.of(
        name=builder.name("memcpy"),
        kind=OpKind.MEMCPY,
        direction=[
            DIRECTIONS.get(each, CopyDirection.OTHER) for each in records["copyKind"].tolist()
        ],
        pageable=(records["srcKind"] == PAGEABLE) | (records["dstKind"] == PAGEABLE),
        **columns,
    )


def activity_calls(
    builder: TimelineBuilder,
    activity: Activity,
    kind: ActivityKind,
    records: NDArray[Any],
    origin_ns: int,
) -> Calls:
    """Returns CUPTI's records of driver or runtime calls as a table."""
    return Calls.of(
        name=builder.names(activity.call_names[kind, cbid] for cbid in records["cbid"].tolist()),
        thread=records["threadId"],
        correlation=records["correlationId"],
        **_times(records, origin_ns),
    )


def _steps(
    builder: TimelineBuilder,
    labels: Sequence[str],
    stamps_ns: Ints,
    calls: Calls,
    step_of: dict[int, int],
) -> Ranges:
    """Makes a range for each step from the loop's stamps.

    A stamp is moved where the clocks' error would put a call in the wrong step.
    """
    steps = np.array([step_of.get(each, NONE) for each in calls.correlation.tolist()], np.int64)
    own, steps = calls.take(steps != NONE), steps[steps != NONE]
    edges = stamps_ns.copy()
    np.maximum.at(edges, steps + 1, own.end_ns)
    edges = np.maximum.accumulate(edges)
    np.minimum.at(edges, steps, own.start_ns)
    edges = np.minimum.accumulate(edges[::-1])[::-1]
    return Ranges.of(
        start_ns=edges[:-1],
        end_ns=edges[1:],
        name=np.resize(builder.names(labels), len(edges) - 1),
        thread=own.thread[0] if len(own) else 0,
    )


def _overheads(builder: TimelineBuilder, records: NDArray[Any], origin_ns: int) -> Overheads:
    records = records[(records["end"].astype(np.int64) > origin_ns) & (records["start"] > 0)]
    kinds = records["overheadKind"].tolist()
    threads = records["threadId"].astype(np.int64)
    return Overheads.of(
        name=builder.names(OVERHEADS.get(kind, f"Overhead {kind}") for kind in kinds),
        thread=np.where(records["objectKind"] == ON_A_THREAD, threads, NONE),
        **_times(records, origin_ns),
    )
