"""Cliffs: shapes of one layer that are far slower than a shape much like them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bench.analysis.estimate import Estimate
from bench.analysis.figures import pace
from bench.analysis.groups import Group
from bench.model.candidate import Candidate
from bench.model.figure import Figure

ALIKE = 1.25  # two shapes are alike if each size is within this factor, or differs by one
STEEP = 1.5  # times slower than the difference in work explains

_Times = dict[Group, Estimate]


@dataclass(frozen=True)
class Cliff:
    """A shape, and the shape like it against which it does worst."""

    algorithm: Candidate | None  # None for the best of each shape, whichever that is
    slow: Group
    fast: Group
    slow_ns: float
    fast_ns: float
    work_ratio: float  # of operations or of elements, whichever grew more


def cliffs(ladder: Sequence[Group]) -> list[Cliff]:
    """Judged by `conv_ns`, since a loop that waits for the host would hide them."""
    if len(ladder) < 2:
        return []
    times: dict[Candidate | None, _Times] = {None: {}}
    for rung in ladder:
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
