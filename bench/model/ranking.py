"""Declares cuDNN's ranking of engines for a GPU that is only described."""

from dataclasses import dataclass

from bench.model.candidate import Engine
from bench.model.case import Case
from bench.model.operation import Direction

TENSOR_CORE_NOTE = "TENSOR_CORE"

_FFT = "FFT or Winograd"
_CUBLAS = "cuBLASLt"
_COMPILED = "compiled at run time"
# The engines that cuDNN drops for want of a GPU. Their numbers are the same from 9.8 to 9.29.
_GPU_ONLY = {
    Direction.FORWARD: {_FFT: (3, 4, 6), _CUBLAS: (58,), _COMPILED: (5, 71, 72, 79)},
    Direction.BACKWARD_DATA: {_FFT: (4, 5, 7), _CUBLAS: (63,), _COMPILED: (6,)},
    Direction.BACKWARD_FILTER: {_FFT: (4, 13, 17), _CUBLAS: (62,), _COMPILED: (16, 19)},
}


def gpu_only_kind(number: int, case: Case) -> str | None:
    """Returns the kind of an engine that is known to need a GPU to be checked, or else None."""
    if case.fused:
        return None  # A fused graph numbers its engines differently.
    kinds = _GPU_ONLY[case.direction].items()
    return next((kind for kind, numbers in kinds if number in numbers), None)


@dataclass(frozen=True)
class RankingPlace:
    """One place of a ranking.

    cuDNN cannot check some engines without a GPU. Of those, only the number and the place are
    known, and `workspace_bytes` is None.
    """

    engine: Engine
    notes: tuple[str, ...] = ()
    workspace_bytes: int | None = None
    fallback: bool = False  # It is from the list that is asked when the heuristic's runs out.

    @property
    def checked(self) -> bool:
        """Whether cuDNN built a plan for it."""
        return self.workspace_bytes is not None

    @property
    def uses_tensor_cores(self) -> bool:
        """Whether cuDNN's notes say that it uses Tensor Cores."""
        return TENSOR_CORE_NOTE in self.notes


@dataclass(frozen=True)
class Ranking:
    """The engines that a GPU would consider for one case, best first."""

    places: tuple[RankingPlace, ...]
    complete: bool = True  # It is false if cuDNN dropped entries that its log did not account for.
    refusal: str | None = None  # This is cuDNN's reason for the first engine that it ruled out.
