"""Guesses with no GPU how long a sweep will take. The constants are assumptions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from operator import attrgetter

from bench.config.peaks import peak_span_and_warmup_ns
from bench.model.axes import Cache, Layout
from bench.model.candidate import FIND, HEURISTIC, Algorithm, Api
from bench.model.case import Case, Sampling
from bench.model.energy import CASES_PER_IDLE_READING, SETTLE_NS, WINDOW_NS
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import DataType
from bench.model.refusals import refusal

PASSES = 5
_WORKER_START_NS = 5 * 10**9
_UNTIMED_WORKERS = 2  # per environment: the probe and the full output check
_CASE_SET_UP_NS = 30 * 10**6
_ENGINE_TRIAL_NS = 20 * 10**6  # `find` builds, loads and times each engine
_QUICK_SHARE = 0.3  # of the time that timing takes without --quick
_RATES_OF_COPIES_AND_LAUNCHES, _RATES_OF_A_PRECISION = 5, 3  # The peaks try a few sizes of each.
_LAUNCH_NS = 17_000
_FLOPS_PER_NS = 1000  # 1 TFLOP/s

_FFT_MAX_IMAGE = 256
_FFT_TILING_MAX_KERNEL = 32
_ANY_SHAPE = (
    Algorithm.IMPLICIT_GEMM,
    Algorithm.IMPLICIT_PRECOMP_GEMM,
    Algorithm.ALGO_0,
    Algorithm.ALGO_1,
    HEURISTIC,
    FIND,
)


@dataclass(frozen=True)
class SweepDuration:
    """How long a sweep may take.

    `likely_ns` leaves out the cases that cuDNN will probably refuse. `most_ns` runs them all,
    each with every extra repeat that it could get.
    """

    likely_ns: int
    most_ns: int


def estimate(cases: Sequence[Case], *, quick: bool = False, peaks: bool = False) -> SweepDuration:
    """Returns the wall time of a sweep of these cases, which may also measure the GPU's peaks."""
    probed_ns = len(cases) * _CASE_SET_UP_NS
    probed_ns += _peaks_ns(cases) if peaks and cases else 0
    probed_ns += len({case.env for case in cases}) * _UNTIMED_WORKERS * _WORKER_START_NS
    searches = (case for case in cases if case.api is Api.GRAPH and case.algorithm == FIND)
    probed_ns += sum(case.engines for case in searches) * _ENGINE_TRIAL_NS
    fitting = [case for case in cases if refusal(case) is None]
    untimed_ns = probed_ns + _energy_ns(fitting)
    likely_ns = _timed_ns(filter(_probably_runs, fitting), attrgetter("repeats"))
    return SweepDuration(
        likely_ns=untimed_ns + (round(likely_ns * _QUICK_SHARE) if quick else likely_ns),
        most_ns=untimed_ns + _timed_ns(fitting, attrgetter("most_repeats")),
    )


def sampling_ns(sampling: Sampling, geometry: Geometry, steps: int) -> int:
    """Returns the time that warm-up and sampling take in one repeat of one case."""
    warmup_ns = sampling.warmup_ns * 3 // 2
    if sampling.iterations is None:
        return warmup_ns + sampling.duration_ns
    iteration_ns = geometry.flops // _FLOPS_PER_NS + steps * _LAUNCH_NS
    return warmup_ns + PASSES * sampling.iterations * iteration_ns


def _peaks_ns(cases: Sequence[Case]) -> int:
    """Returns the time that the peaks take, in one worker for each cuDNN."""
    convolutions = len({(case.precision, case.cudnn) for case in cases})
    rates = _RATES_OF_COPIES_AND_LAUNCHES + convolutions * _RATES_OF_A_PRECISION
    rate_ns = _CASE_SET_UP_NS + sum(peak_span_and_warmup_ns(cases))
    return len({case.cudnn for case in cases}) * _WORKER_START_NS + rates * rate_ns


def _timed_ns(cases: Iterable[Case], repeats: Callable[[Sampling], int]) -> int:
    total_ns = 0
    rounds: dict[tuple[tuple[str, str], ...], int] = {}
    for case in cases:
        sampling = case.sampling
        repeat_ns = _CASE_SET_UP_NS + sampling_ns(sampling, case.geometry, len(case.sequence))
        if sampling.cold_start:
            repeat_ns += _WORKER_START_NS
        total_ns += repeats(sampling) * repeat_ns
        rounds[case.env] = max(rounds.get(case.env, 0), repeats(sampling))
    return total_ns + sum(rounds.values()) * _WORKER_START_NS


def _energy_ns(cases: Iterable[Case]) -> int:
    """Returns the time of the energy stage, if cuDNN's own pick is never a layer's choice."""
    wanted = [case for case in cases if case.sampling.energy and case.cache is Cache.WARM]
    groups = {case.key.work for case in wanted}
    with_a_pick = {case.key.work for case in wanted if case.algorithm == HEURISTIC}
    with_a_rival = {case.key.work for case in wanted if case.algorithm != HEURISTIC}
    passes = len(groups) + len(with_a_pick & with_a_rival)
    workers = len({(case.env, case.cudnn) for case in wanted})
    idle_readings = max(workers, ceil(passes / CASES_PER_IDLE_READING))
    return (passes + idle_readings) * (SETTLE_NS + WINDOW_NS) + workers * _WORKER_START_NS


def _probably_runs(case: Case) -> bool:
    """Guesses from the limits of older cuDNNs. Only the probe decides what really runs."""
    algorithm, geometry = case.algorithm, case.geometry
    if case.direction is not Direction.FORWARD and case.precision.storage is DataType.INT8:
        return False
    if case.api is Api.GRAPH or algorithm in _ANY_SHAPE:
        return True
    if case.workspace == 0 or case.layout is Layout.NHWC or max(geometry.dilation) > 1:
        return False
    if algorithm == Algorithm.ALGO_3:
        return True
    if len(geometry.kernel) == 3:
        return algorithm == Algorithm.FFT_TILING and max(geometry.stride) == 1
    true_half = case.precision.accumulation is DataType.FP16
    if algorithm == Algorithm.GEMM:
        return not true_half
    if max(geometry.stride) > 1:
        return False
    if algorithm == Algorithm.WINOGRAD_NONFUSED:
        return geometry.kernel == (3, 3) or (geometry.kernel == (5, 5) and not true_half)
    if true_half or case.precision.storage is DataType.BF16:
        return False
    if algorithm == Algorithm.FFT:
        axes = zip(geometry.input[2:], geometry.pad, strict=True)
        return all(size + 2 * pad <= _FFT_MAX_IMAGE for size, pad in axes)
    if algorithm == Algorithm.FFT_TILING:
        return max(geometry.kernel) <= _FFT_TILING_MAX_KERNEL
    has_winograd = case.direction is not Direction.BACKWARD_FILTER
    return algorithm == Algorithm.WINOGRAD and has_winograd and geometry.kernel == (3, 3)
