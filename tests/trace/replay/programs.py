"""Programs for the simulator, each with fixes that can really be applied to it.

A program takes the rig and the fixes to apply, does any set-up, and returns its loop.
"""

import pickle
from dataclasses import dataclass
from functools import partial

from bench.trace.analysis import analyse
from bench.trace.explain import explain
from bench.trace.replay.questions import Question
from tests.trace.program import US
from tests.trace.replay.traced_rig import TracedRig, span_ns


def wait_after_each_launch(rig, fixes, kernel_ns=80 * US, work_ns=30 * US):
    def step():
        for _ in range(20):
            rig.work(work_ns)
            rig.kernel(kernel_ns)
            if "waits" not in fixes:
                rig.synchronise()

    run_step = rig.graph_of(step) if "graphs" in fixes else step

    def loop():
        for _ in range(5):
            with rig.range("step"):
                run_step()

    return loop


def wait_then_free(rig, fixes):
    """The free waits for the GPU too, so dropping the synchronise gains next to nothing."""

    def loop():
        for _ in range(20):
            pointer = rig.allocate(1 << 20)
            rig.kernel(300 * US)
            if "waits" not in fixes:
                rig.synchronise()
            rig.free(pointer)
            rig.work(200 * US)

    return loop


def readbacks(rig, fixes):
    def loop():
        for _ in range(100):
            rig.kernel(60 * US)
            if "batch" not in fixes:
                rig.download(rig.buffer, 4)
            rig.work(20 * US)
        if "batch" in fixes:
            rig.download(rig.buffer, 4)

    return loop


def uploads(rig, fixes):
    def loop():
        for _ in range(15):
            rig.send(100_000, pinned="pin" in fixes)
            rig.work(300 * US)
            rig.kernel(500 * US)

    return loop


def allocations(rig, fixes):
    def loop():
        for _ in range(25):
            pointer = None if "cache" in fixes else rig.allocate(1 << 20)
            rig.kernel(250 * US)
            if pointer:
                rig.free(pointer)
            rig.work(150 * US)

    return loop


def cold_start(rig, fixes):
    rig.reload()
    if "warm" in fixes:
        rig.warm_up()

    def loop():
        rig.send(1000, pinned=True)
        for _ in range(30):
            rig.kernel(200 * US)
            rig.fill(50_000)

    return loop


def loading(rig, fixes, kernel_ns=400 * US, launches=10, waits=True):
    """Each step prepares its input, which takes 1.5 ms, and then launches."""

    def step():
        for _ in range(launches):
            rig.work(20 * US)
            rig.kernel(kernel_ns)

    run_step = rig.graph_of(step) if "graphs" in fixes else step

    def loop():
        for _ in range(4):
            with rig.range("step"):
                with rig.range("load"):
                    rig.work(0 if "prefetch" in fixes else 1500 * US)
                run_step()
                if waits:
                    rig.synchronise()

    return loop


def short_launches(rig, fixes):
    return loading(rig, fixes, kernel_ns=15 * US, launches=60)


def short_launches_unwaited(rig, fixes):
    return loading(rig, fixes, kernel_ns=30 * US, launches=60, waits=False)


def two_kernels(rig, fixes, work_ns=0, steps=40):
    def loop():
        for _ in range(steps):
            rig.kernel(100 * US if "faster" in fixes else 200 * US)
            if "without" not in fixes:
                with rig.range("filter"):
                    rig.work(work_ns)
                    rig.fill(50_000)

    return loop


@dataclass(frozen=True)
class Case:
    title: str
    program: object
    kind: str  # of the prediction
    fixes: str
    question: Question | None = None
    settings: str = ""


FASTER = Question("clock_probe", 2)
HOST_BOUND = partial(wait_after_each_launch, kernel_ns=25 * US)
SLOW_FILTER = partial(two_kernels, work_ns=190 * US)
CASES = (
    Case("A wait after each launch", wait_after_each_launch, "sync_per_launch", "waits"),
    Case("The same, and the host is slow", HOST_BOUND, "sync_per_launch", "waits"),
    Case("The same, with graphs too", HOST_BOUND, "all", "waits graphs"),
    Case("A wait, and a free behind it", wait_then_free, "sync_per_launch", "waits"),
    Case("A readback after each launch", readbacks, "frequent_small_copies", "batch"),
    Case("Pageable uploads", uploads, "pageable_async_copy", "pin"),
    Case("A buffer for each launch", allocations, "allocation", "cache"),
    Case("Kernels' first use", cold_start, "first_use", "warm"),
    Case("The same, as start-up", cold_start, "warm_up", "warm"),
    Case("Input read between steps", loading, "host_work", "prefetch"),
    Case("Input and short kernels", short_launches, "launch_bound", "graphs"),
    Case("The same, prefetched too", short_launches, "all", "graphs prefetch"),
    Case("The same, with no waits", short_launches_unwaited, "launch_bound", "graphs"),
    Case("The same, with graph nodes 2.3 µs apart", short_launches, "launch_bound", "graphs",
         settings="graph_floor_ns=2300"),
    Case("A faster kernel", two_kernels, "asked", "faster", FASTER),
    Case("The same, and the host is slow", SLOW_FILTER, "asked", "faster", FASTER),
    Case("The same, behind a full queue", partial(two_kernels, steps=80), "asked", "faster", FASTER,
         settings="queue_depth=40"),
    Case("Without a range", SLOW_FILTER, "asked", "without", Question("filter")),
    Case("Without a kernel", two_kernels, "asked", "without", Question("bench_fill")),
)  # fmt: skip


def measure(settings, runs, path):
    """Runs each case on the simulator. The shortest of several runs is the least disturbed."""
    rig, found = TracedRig(), {}
    for number, case in enumerate(CASES):
        if case.settings != settings:
            continue
        rig.warm_up()
        sides = ((), case.fixes.split())
        pairs = [[rig.trace(case.program(rig, fixes)) for fixes in sides] for _ in range(runs)]
        before, after = (min(traces, key=span_ns) for traces in zip(*pairs, strict=True))
        explanation = explain(analyse(before), [case.question] if case.question else [])
        replay = explanation.devices[0].replay
        assert replay.of(case.kind), (case.title, replay)
        costs = [each.cost_ns for each in explanation.findings if case.kind in (each.kind, "all")]
        found[number] = (span_ns(before), sum(costs), replay.of(case.kind).span_ns, span_ns(after))
    assert not rig.count("violations")
    path.write_bytes(pickle.dumps(found))
