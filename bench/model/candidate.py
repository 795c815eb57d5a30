"""Names what a case runs: one of cuDNN's algorithms, or a way of letting cuDNN choose one."""

from typing import Final, NewType

# A candidate is any name that a provider understands. Code that reads a run treats it as text,
# so only a config's vocabulary and the providers need to know which names exist.
Candidate = NewType("Candidate", str)


class Algorithm:
    """The forward algorithms of cuDNN's legacy API."""

    IMPLICIT_GEMM: Final = Candidate("IMPLICIT_GEMM")
    IMPLICIT_PRECOMP_GEMM: Final = Candidate("IMPLICIT_PRECOMP_GEMM")
    GEMM: Final = Candidate("GEMM")
    DIRECT: Final = Candidate("DIRECT")
    FFT: Final = Candidate("FFT")
    FFT_TILING: Final = Candidate("FFT_TILING")
    WINOGRAD: Final = Candidate("WINOGRAD")
    WINOGRAD_NONFUSED: Final = Candidate("WINOGRAD_NONFUSED")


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

HEURISTIC = Candidate("heuristic")  # cuDNN chooses without running anything.
FIND = Candidate("find")  # cuDNN chooses by timing what fits.
CHOOSERS = (HEURISTIC, FIND)

KNOWN_CANDIDATES = (*NAMED_ALGORITHMS, *CHOOSERS)
_POSITIONS = {candidate: position for position, candidate in enumerate(KNOWN_CANDIDATES)}


def candidate_order(candidate: Candidate) -> tuple[int, str]:
    """Returns a key that sorts candidates in cuDNN's order, and any others after them by name."""
    return _POSITIONS.get(candidate, len(_POSITIONS)), candidate
