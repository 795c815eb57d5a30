"""How long a diagnosis samples: as long as the config does, up to what two minutes allow."""

from dataclasses import replace

from bench.config.estimate import sampling_ns
from bench.model.case import Case, Sampling

FEWEST_ROUNDS, _MOST_ROUNDS = 3, 5  # two processes give an interval too wide to use
_SHORTEST_NS, _LONGEST_NS = 10_000_000, 400_000_000
_LONGEST_WARMUP_NS = 20_000_000


def bounded(case: Case) -> Case:
    """The case with the sampling that a diagnosis gives it."""
    sampling = case.sampling
    duration_ns = sampling_ns(replace(sampling, warmup_ns=0), case.geometry, len(case.sequence))
    return replace(
        case,
        sampling=Sampling(
            repeats=min(max(sampling.repeats, FEWEST_ROUNDS), _MOST_ROUNDS),
            duration_ns=min(max(duration_ns, _SHORTEST_NS), _LONGEST_NS),
            warmup_ns=min(sampling.warmup_ns, _LONGEST_WARMUP_NS),
            timeout_ns=sampling.timeout_ns,
        ),
    )
