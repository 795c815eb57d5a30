"""Names what a case runs: an algorithm, an engine, or a way of letting cuDNN choose one."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import Final, NamedTuple, NewType

from bench.model.operation import Direction

# A candidate is any name that a provider understands. Code that reads a run treats it as text,
# so only a config's vocabulary and the providers need to know which names exist.
Candidate = NewType("Candidate", str)


class Api(str, Enum):
    """The cuDNN API that a case runs through."""

    LEGACY = "legacy"
    GRAPH = "graph"


class Algorithm:
    """The algorithms of cuDNN's legacy API. Those known by a number are backward ones."""

    IMPLICIT_GEMM: Final = Candidate("IMPLICIT_GEMM")
    IMPLICIT_PRECOMP_GEMM: Final = Candidate("IMPLICIT_PRECOMP_GEMM")
    GEMM: Final = Candidate("GEMM")
    DIRECT: Final = Candidate("DIRECT")
    FFT: Final = Candidate("FFT")
    FFT_TILING: Final = Candidate("FFT_TILING")
    WINOGRAD: Final = Candidate("WINOGRAD")
    WINOGRAD_NONFUSED: Final = Candidate("WINOGRAD_NONFUSED")
    ALGO_0: Final = Candidate("ALGO_0")
    ALGO_1: Final = Candidate("ALGO_1")
    ALGO_3: Final = Candidate("ALGO_3")


# A position here is the algorithm's number in cudnnConvolutionFwdAlgo_t.
NAMED_ALGORITHMS = (
    Algorithm.IMPLICIT_GEMM,
    Algorithm.IMPLICIT_PRECOMP_GEMM,
    Algorithm.GEMM,
    Algorithm.DIRECT,
    Algorithm.FFT,
    Algorithm.FFT_TILING,
    Algorithm.WINOGRAD,
    Algorithm.WINOGRAD_NONFUSED,
)
# Each direction's legacy algorithms. A position is again the number in cuDNN's enum.
LEGACY_ALGORITHMS: dict[Direction, tuple[Candidate, ...]] = {
    Direction.FORWARD: NAMED_ALGORITHMS,
    Direction.BACKWARD_DATA: (
        Algorithm.ALGO_0,
        Algorithm.ALGO_1,
        Algorithm.FFT,
        Algorithm.FFT_TILING,
        Algorithm.WINOGRAD,
        Algorithm.WINOGRAD_NONFUSED,
    ),
    Direction.BACKWARD_FILTER: (
        Algorithm.ALGO_0,
        Algorithm.ALGO_1,
        Algorithm.FFT,
        Algorithm.ALGO_3,
        Algorithm.WINOGRAD,
        Algorithm.WINOGRAD_NONFUSED,
        Algorithm.FFT_TILING,
    ),
}
# These add with atomics, so the order of their sums, and with it the result, can vary.
NONDETERMINISTIC_ALGORITHMS = (Algorithm.ALGO_0, Algorithm.ALGO_3)

HEURISTIC = Candidate("heuristic")  # cuDNN chooses without running anything.
FIND = Candidate("find")  # cuDNN chooses by timing what fits.
CHOOSERS = (HEURISTIC, FIND)

DEFAULT_ENGINES = 10  # PyTorch's benchmark mode times as many.
MAX_ENGINES = 200

_ORDER = (Algorithm.ALGO_0, Algorithm.ALGO_1, Algorithm.ALGO_3, *NAMED_ALGORITHMS, *CHOOSERS)
_POSITIONS = {candidate: position for position, candidate in enumerate(_ORDER)}
_RANK = re.compile(r"rank([1-9][0-9]{0,8})")
_KNOB = re.compile(r"_k([0-9]{1,9})=(-1|[0-9]{1,18})")
_ENGINE = re.compile(rf"eng([0-9]{{1,9}})((?:{_KNOB.pattern})*)")
_UNSET_KNOB = -1


class Engine(NamedTuple):
    """An engine of the graph API with the values of its knobs, both by cuDNN's numbers."""

    number: int
    knobs: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, number: int, knobs: Iterable[tuple[int, int]]) -> "Engine":
        """Returns the engine in canonical form, with its knobs sorted and unset ones left out."""
        return cls(number, tuple(sorted(each for each in knobs if each[1] != _UNSET_KNOB)))

    @property
    def name(self) -> Candidate:
        """The engine as configs and ids spell it, such as `eng28_k2=3_k3=0`."""
        knobs = "".join(f"_k{knob}={value}" for knob, value in self.knobs)
        return Candidate(f"eng{self.number}{knobs}")


def engine_of(text: str) -> Engine | None:
    """Returns the engine that a name pins, or None if it is not an engine's name."""
    match = _ENGINE.fullmatch(text)
    if match is None:
        return None
    knobs = [(int(knob), int(value)) for knob, value in _KNOB.findall(match[2])]
    return Engine.of(int(match[1]), knobs) if len(dict(knobs)) == len(knobs) else None


def ranked(rank: int) -> Candidate:
    """Returns the candidate that stands for a place in the graph API's ranking, counted from 1."""
    return Candidate(f"rank{rank}")


def rank_of(text: str) -> int | None:
    """Returns the place that a name such as `rank3` stands for, or None for any other name."""
    match = _RANK.fullmatch(text)
    return int(match[1]) if match else None


def listed_candidates(api: Api, direction: Direction, engines: int) -> tuple[Candidate, ...]:
    """Returns what `all` stands for: every legacy algorithm, or the first ranks of the engines."""
    if api is Api.LEGACY:
        return LEGACY_ALGORITHMS[direction]
    return tuple(ranked(rank) for rank in range(1, engines + 1))


def is_candidate(name: str, api: Api, direction: Direction, engines: int) -> bool:
    """Returns whether an API has a candidate of exactly that name in a direction."""
    if name in CHOOSERS:
        return True
    if api is Api.LEGACY:
        return name in LEGACY_ALGORITHMS[direction]
    if engine := engine_of(name):
        return engine.name == name
    return 1 <= (rank_of(name) or 0) <= engines


def candidate_order(candidate: Candidate) -> tuple[int, int, str]:
    """Returns a key that sorts algorithms in cuDNN's order, then others by rank and by name."""
    return _POSITIONS.get(candidate, len(_POSITIONS)), rank_of(candidate) or 0, candidate
