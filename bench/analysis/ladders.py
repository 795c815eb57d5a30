"""Follows one layer over its shapes, which make a ladder, to find its cliffs and crossovers.

A cliff is a shape that is far slower than one much like it. A crossover is the shape at which an
algorithm stops being host-bound.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.analysis.estimate import Estimate
from bench.analysis.figures import pace
from bench.analysis.groups import Group, fastest, partition
from bench.analysis.idle import Bound
from bench.model.axes import Cache
from bench.model.candidate import Candidate
from bench.model.figure import Figure

ALIKE = 1.25  # two shapes are alike if each size is within this factor, or differs by one
STEEP = 1.5  # times slower than the difference in work explains

_Times = dict[Group, Estimate]


@dataclass(frozen=True)
class Cliff:
    """A slow shape, and the shape like it against which it does worst."""

    algorithm: Candidate | None  # None for the best of each shape, whichever that is
    slow: Group
    fast: Group
    slow_ns: float
    fast_ns: float
    work_ratio: float  # of operations or of elements, whichever grew more

    @property
    def time_ratio(self) -> float:
        """How many times longer the slow shape takes than the fast one."""
        return self.slow_ns / self.fast_ns


def cliffs(rungs: Sequence[Group]) -> list[Cliff]:
    """Finds the cliffs of each algorithm, and those of the best algorithm of each shape.

    They are judged by `conv_ns`, since a loop that waits for the host would hide them.
    """
    if len(rungs) < 2:
        return []
    times: dict[Candidate | None, _Times] = {None: {}}
    for rung in rungs:
        for entry in rung.entries:
            if entry.ok and (time := pace(entry.record, Figure.CONV)):
                for key in (None, entry.record.algorithm):
                    known = times.setdefault(key, {}).setdefault(rung, time)
                    times[key][rung] = time if time.mean < known.mean else known
    return [cliff for algorithm, each in times.items() for cliff in _among(algorithm, each)]


def _among(algorithm: Candidate | None, times: _Times) -> Iterator[Cliff]:
    for rank in sorted({len(rung.geometry.kernel) for rung in times}):
        rungs = [rung for rung in times if len(rung.geometry.kernel) == rank]
        sizes = np.array([_sizes(rung) for rung in rungs], float)
        work = np.array([(rung.flops, rung.geometry.elements) for rung in rungs], float)
        means_ns = np.array([times[rung].mean for rung in rungs])
        for index, slow in enumerate(rungs):
            others = np.flatnonzero(STEEP * means_ns <= means_ns[index])
            less = np.minimum(sizes[others], sizes[index])
            more = np.maximum(sizes[others], sizes[index])
            others = others[np.all(more <= np.maximum(ALIKE * less, less + 1), axis=1)]
            work_ratios = np.max(work[index] / work[others], axis=1)
            # Less work earns no allowance and no extra blame: small kernels have a fixed cost.
            allowances = np.maximum(1, work_ratios)
            excess = means_ns[index] / (means_ns[others] * allowances)
            for at in np.argsort(-excess)[: np.count_nonzero(excess >= STEEP)]:
                fast, allowance = rungs[others[at]], float(allowances[at])
                time, usual = times[slow], times[fast]
                expected = Estimate(usual.mean * allowance, usual.noise and usual.noise * allowance)
                if time.surely_above(expected):
                    yield Cliff(
                        algorithm, slow, fast, time.mean, usual.mean, float(work_ratios[at])
                    )
                    break


def _sizes(rung: Group) -> tuple[int, ...]:
    shape = rung.geometry
    spatial = (*shape.kernel, *shape.stride, *shape.pad, *shape.dilation)
    return (*shape.input, shape.filters, shape.groups, *spatial)


@dataclass(frozen=True)
class Crossover:
    """The shapes at which one algorithm is host-bound, each judged at its fastest limit."""

    algorithm: Candidate
    host_bound_up_to: Group | None
    gpu_bound_from: Group | None  # the first GPU-bound rung above every host-bound one
    unclear: tuple[Group, ...]
    out_of_order: tuple[Group, ...]  # GPU-bound, though a larger shape is host-bound


def crossovers(rungs: Sequence[Group]) -> list[Crossover]:
    """Returns the crossover of each algorithm that was timed at two or more rungs.

    The rungs must go from least work to most.
    """
    if any(rung.setting.cache is Cache.COLD for rung in rungs):
        return []  # Time lost to the host is not measured then.
    bounds: dict[Candidate, dict[Group, Bound]] = {}
    for rung in rungs:
        timed = (entry for entry in rung.entries if entry.ok and entry.stream)
        for algorithm, entries in partition(timed, lambda entry: entry.record.algorithm).items():
            bounds.setdefault(algorithm, {})[rung] = fastest(entries).lost.bound
    return [_crossover(algorithm, each) for algorithm, each in bounds.items() if len(each) > 1]


def _crossover(algorithm: Candidate, bounds: dict[Group, Bound]) -> Crossover:
    last_host_bound = None
    gpu_bound: list[Group] = []
    out_of_order: list[Group] = []
    for rung, bound in bounds.items():
        if bound is Bound.HOST:
            last_host_bound = rung
            out_of_order += gpu_bound
            gpu_bound = []
        elif bound is Bound.GPU:
            gpu_bound.append(rung)
    return Crossover(
        algorithm=algorithm,
        host_bound_up_to=last_host_bound,
        gpu_bound_from=gpu_bound[0] if gpu_bound else None,
        unclear=tuple(rung for rung, bound in bounds.items() if bound is Bound.UNCLEAR),
        out_of_order=tuple(out_of_order),
    )


@dataclass(frozen=True, eq=False)
class Ladder:
    """One layer at one setting, over all its shapes. Most ladders have a single rung."""

    rungs: Sequence[Group]  # These go from least work to most.

    @cached_property
    def cliffs(self) -> list[Cliff]:
        """The shapes that are far slower than one much like them."""
        return cliffs(self.rungs)

    @cached_property
    def crossovers(self) -> list[Crossover]:
        """The shapes at which each algorithm stops being host-bound."""
        return crossovers(self.rungs)


def ladders(groups: Iterable[Group]) -> list[Ladder]:
    """Sorts groups into one ladder for each layer and setting, in order of first appearance."""
    parts = partition(groups, lambda group: (group.layer, group.setting))
    return [Ladder(sorted(rungs, key=lambda group: group.flops)) for rungs in parts.values()]
