"""Measures what the GPU attains: the pace of empty launches, of copies and of arithmetic.

Each piece of work grows until one launch is long enough to hide its own cost, so a slow board does
little of it and a fast one does much. docs/roofline.md describes the method.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import attrgetter

from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.gate import why_unusable
from bench.gpu.kernels import MAX_COPIES
from bench.gpu.loop import Call, replay
from bench.gpu.provider import open_provider
from bench.gpu.timer import BlockMode, TimedBlock, Timer
from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC, Algorithm, Api
from bench.model.case import Case, Step, StepKind, WorkspaceRule
from bench.model.geometry import Geometry
from bench.model.peaks import Arithmetic, Bandwidth
from bench.model.precision import DataType, MathType, Precision
from bench.model.summary import Resolved, Status
from bench.model.transforms import transform_of
from bench.runner.messages import (
    ChosenAlgorithm,
    Chunk,
    MeasureArithmetic,
    MeasureBandwidth,
    MeasureLaunch,
    PeakSampling,
)
from bench.units import format_needed_bytes
from bench.worker import budget
from bench.worker.blocks import (
    BlockRunner,
    GateRetries,
    NotQueuedError,
    WallPace,
    iterations_in,
    no_collection,
)
from bench.worker.workload import Workload

_QUEUED = BlockMode(gated=True, bracketed=False)
_BLOCKS = 4  # The fastest counts, so that another program's turn on the GPU lowers no peak.
_MOST_ITERATIONS = 128
_MOST_EXPIRIES = 3
_LAUNCHES_IN_A_SPAN = 25
_SHORTEST_LAUNCH_NS = 400_000  # A launch's own few microseconds are then about 1% of it.

_MIB = 1 << 20
_COPY_TIMES_L2, _LEAST_COPY_TIMES_L2, _USUAL_COPY_BYTES = 16, 4, 64 * _MIB
_L2_PARTS = 4  # An L2 of two partitions may hold each line twice, so even half of it could spill.
_ALIGNMENT_BYTES = 512

# Each image is 1.2 GFLOP, with over a thousand operations for each byte of x and y.
_CHANNELS, _IMAGE_SIZE = 512, 16
_FIRST_BATCH, _LARGEST_BATCH = 8, 256
_ENGINES = 3
# Any other status means that the worker may be spoilt, and ends the request.
_HARMLESS = (Status.UNSUPPORTED, Status.OUT_OF_MEMORY)


@dataclass(frozen=True)
class _Pace:
    """The GPU's time for one launch of some amount of work: so many copies, or so many images."""

    amount: int
    launch_ns: float
    gpu_mhz: float | None

    @property
    def each_ns(self) -> float:
        return self.launch_ns / self.amount


class _Stopwatch:
    """Times single calls behind the gate, at the GPU's own pace."""

    def __init__(self, context: GpuContext, timer: Timer, sampling: PeakSampling) -> None:
        self._stream = context.stream
        self._blocks = BlockRunner(timer, sampling.warmup_ns, sampling.clock_moves)
        self._span_ns = sampling.span_ns

    def pace(self, call: Call, amount: int = 1) -> _Pace:
        """Returns a call's pace in the fastest of a few blocks."""
        if reason := why_unusable():
            raise CaseError(Status.UNSUPPORTED, reason)
        replay([call])  # Warm up first: loading a kernel behind the gate deadlocks.
        self._stream.synchronize()
        retries = GateRetries(Chunk(_MOST_ITERATIONS), _MOST_EXPIRIES)
        try:
            with no_collection():
                blocks = retries.run(lambda: self._sample(call, retries.chunk.iterations))
        except NotQueuedError as error:
            raise CaseError(Status.UNSUPPORTED, str(error)) from None
        best = min(blocks, key=attrgetter("elapsed_ns"))
        return _Pace(amount, max(1, best.elapsed_ns) / best.iterations, best.gpu_mhz)

    def grown(self, pace_of: Callable[[int], _Pace], first: int, most: int) -> _Pace:
        """Multiplies an amount of work until one launch is long enough, and returns its pace."""
        wanted_ns = max(_SHORTEST_LAUNCH_NS, self._span_ns / _LAUNCHES_IN_A_SPAN)
        pace = pace_of(first)
        while pace.launch_ns < wanted_ns and pace.amount < most:
            factor = 1 << int(wanted_ns / pace.launch_ns).bit_length()
            try:
                pace = pace_of(min(most, factor * pace.amount))
            except CaseError as error:
                if error.status not in _HARMLESS:
                    raise
                most = min(most, factor * pace.amount) // 2
        return pace

    def _sample(self, call: Call, most: int) -> list[TimedBlock]:
        wall = WallPace(keep_least=True)
        warm = partial(self._blocks.timer.warm, [call], mode=_QUEUED)
        self._blocks.warm_and_learn_pace(warm, wall, lambda: most, gated=True)
        # The GPU's own pace sizes the blocks. By a delayed host's they would be so short that
        # their events would count as part of each launch.
        pace_ns = min(wall.ns, max(1, self._blocks.sample([call], 1, _QUEUED).elapsed_ns))
        iterations = iterations_in(self._span_ns / _BLOCKS, pace_ns, most)
        return [self._blocks.sample([call], iterations, _QUEUED) for _ in range(_BLOCKS)]


def measure_launch(context: GpuContext, timer: Timer, request: MeasureLaunch) -> float:
    """Returns the GPU's time for each of many empty kernels that are queued one after another."""
    stopwatch = _Stopwatch(context, timer, request.sampling)
    return round(stopwatch.pace(context.kernels.empty(context.stream)).launch_ns, 1)


def measure_bandwidth(context: GpuContext, timer: Timer, request: MeasureBandwidth) -> Bandwidth:
    """Returns the rate of a copy within the workspace, which shrinks if memory is short."""
    stopwatch = _Stopwatch(context, timer, request.sampling)
    wanted_bytes, least_bytes = _copy_sizes(context, request.in_l2)
    if not context.workspace.hold(wanted_bytes, least_bytes):
        least = format_needed_bytes(least_bytes)
        raise CaseError(Status.OUT_OF_MEMORY, f"the driver refused {least} for the copy")
    with context.workspace.lend(wanted_bytes, least_bytes) as loan:
        size_bytes = loan.size_bytes // _ALIGNMENT_BYTES * _ALIGNMENT_BYTES

        def pace_of(copies: int) -> _Pace:
            call = context.kernels.copy(loan.address, size_bytes, copies, context.stream)
            return stopwatch.pace(call, copies)

        # Two rows of a large copy could run together, and one would then find its data in L2.
        pace = stopwatch.grown(pace_of, 1, MAX_COPIES if request.in_l2 else 1)
    gbps = round(size_bytes / pace.each_ns, 3)
    return Bandwidth(gbps=gbps, buffer_bytes=size_bytes, gpu_mhz=_rounded(pace.gpu_mhz))


def _copy_sizes(context: GpuContext, in_l2: bool) -> tuple[int, int]:
    """Returns the size of buffer that a copy wants, and the least that it can do with."""
    l2_bytes = context.device.l2_bytes
    if in_l2:
        if l2_bytes < _L2_PARTS * _ALIGNMENT_BYTES:
            raise CaseError(Status.UNSUPPORTED, "this GPU reports no L2 cache")
        return l2_bytes // _L2_PARTS, l2_bytes // _L2_PARTS
    least_bytes = max(_LEAST_COPY_TIMES_L2 * l2_bytes, _MIB)
    room_bytes = budget.max_workspace_bytes(context)
    if room_bytes < least_bytes:
        raise CaseError(
            Status.OUT_OF_MEMORY,
            f"the copy takes {format_needed_bytes(least_bytes)}, and too little memory is free",
        )
    return min(max(_COPY_TIMES_L2 * l2_bytes, _USUAL_COPY_BYTES), room_bytes), least_bytes


def measure_arithmetic(context: GpuContext, timer: Timer, request: MeasureArithmetic) -> Arithmetic:
    """Returns the best rate that a large convolution reaches by the direct method."""
    stopwatch = _Stopwatch(context, timer, request.sampling)
    context.workspace.release()  # A copy's buffer would leave the tensors less room.
    found: list[Arithmetic] = []
    refusals: list[CaseError] = []

    def pace_of(form: Case, batch: int) -> _Pace:
        case = replace(form, geometry=_large_layer(batch))
        paces = []
        for choice in _direct_choices(context, case):
            with _noting_refusal(refusals), Workload(context, case, choice) as workload:
                paces.append(stopwatch.pace(workload.conv(), batch))
                found.append(_rate(case, choice.resolved, paces[-1]))
        if not paces:
            raise refusals[-1]
        return min(paces, key=attrgetter("launch_ns"))

    batch = _FIRST_BATCH
    for layout in _layouts(request.precision):
        form = _large_case(request.precision, request.api, layout)
        # A faster layout goes on growing, or the slower one's batch could leave the GPU half empty.
        with _noting_refusal(refusals):
            batch = stopwatch.grown(partial(pace_of, form), batch, _LARGEST_BATCH).amount
    if not found:
        raise refusals[0]
    return max(found, key=attrgetter("tflops"))


@contextmanager
def _noting_refusal(refusals: list[CaseError]) -> Iterator[None]:
    """Adds a harmless error to the list instead of raising it, since another way may still run."""
    try:
        yield
    except CaseError as error:
        if error.status not in _HARMLESS:
            raise
        refusals.append(error)


def _layouts(precision: Precision) -> list[Layout]:
    """Returns the layouts that could reach a precision's peak.

    Tensor Cores need NHWC. Kernels without them prefer NCHW, and tf32 runs those on an older GPU.
    """
    return [Layout.NHWC, Layout.NCHW] if precision.storage is DataType.FP32 else [Layout.NHWC]


def _large_case(precision: Precision, api: Api, layout: Layout) -> Case:
    return Case(
        layer="peak",
        geometry=_large_layer(_FIRST_BATCH),
        precision=precision,
        layout=layout,
        sequence=(Step(StepKind.CONV),),
        algorithm=Algorithm.IMPLICIT_PRECOMP_GEMM if api is Api.LEGACY else HEURISTIC,
        workspace=WorkspaceRule.REQUIRED,
        api=api,
    )


def _large_layer(batch: int) -> Geometry:
    shape = (batch, _CHANNELS, _IMAGE_SIZE, _IMAGE_SIZE)
    return Geometry(shape, _CHANNELS, kernel=(3, 3), stride=(1, 1), pad=(1, 1), dilation=(1, 1))


def _direct_choices(context: GpuContext, case: Case) -> list[ChosenAlgorithm]:
    """Returns the case's algorithm, or cuDNN's first engines that use no transform."""
    with open_provider(context, case) as provider:
        if named := provider.named_candidate():
            # cuDNN's own picks use Tensor Cores wherever the precision permits them.
            math = MathType.TENSOR_OP if named.math is MathType.DEFAULT else named.math
            candidates = [Resolved(named.algorithm, math)]
        else:
            direct = (e for e in provider.heuristic() if not transform_of(case.direction, e))
            candidates = list(islice(direct, _ENGINES))
        needs = {each: provider.workspace_bytes(each) for each in candidates}
    if not needs:
        raise CaseError(Status.UNSUPPORTED, "cuDNN offers no engine that uses the direct method")
    return [ChosenAlgorithm(each, need, need) for each, need in needs.items()]


def _rate(case: Case, ran: Resolved, pace: _Pace) -> Arithmetic:
    return Arithmetic(
        precision=case.precision.name,
        tflops=round(case.geometry.flops / pace.launch_ns / 1e3, 5),
        case=case.id,
        algorithm=ran.algorithm,
        gpu_mhz=_rounded(pace.gpu_mhz),
    )


def _rounded(gpu_mhz: float | None) -> float | None:
    return gpu_mhz and round(gpu_mhz, 1)
