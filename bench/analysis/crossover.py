"""Where on a ladder of shapes each algorithm stops being host-bound."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.analysis.choice import fastest
from bench.analysis.groups import Group, partition
from bench.analysis.idle import Bound
from bench.model.axes import Cache
from bench.model.candidate import Candidate


@dataclass(frozen=True)
class Crossover:
    """One algorithm along a ladder. Each rung is judged at its fastest workspace limit."""

    algorithm: Candidate
    host_bound_up_to: Group | None
    gpu_bound_from: Group | None  # the first GPU-bound rung above every host-bound one
    unclear: tuple[Group, ...]
    out_of_order: tuple[Group, ...]  # GPU-bound, though a larger shape is host-bound


def crossovers(ladder: Sequence[Group]) -> list[Crossover]:
    """For each algorithm that was timed at two or more of the rungs, given least work first."""
    if any(rung.setting.cache is Cache.COLD for rung in ladder):
        return []  # Time lost to the host is not measured then.
    bounds: dict[Candidate, dict[Group, Bound]] = {}
    for rung in ladder:
        timed = (entry for entry in rung.entries if entry.ok and entry.stream)
        for algorithm, entries in partition(timed, lambda entry: entry.record.algorithm).items():
            bounds.setdefault(algorithm, {})[rung] = fastest(entries).lost.bound
    return [_crossover(algorithm, rungs) for algorithm, rungs in bounds.items() if len(rungs) > 1]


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
