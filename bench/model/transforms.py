"""Tells which algorithms and engines compute a convolution through a transform."""

from bench.model.candidate import Algorithm, Candidate, engine_of
from bench.model.operation import Direction
from bench.model.summary import Resolved

# These engines use a transform that cuDNN's notes can leave out. Tiled FFT has its note only for
# 2-D filters, and the filter gradient's non-fused Winograd never has one.
_UNNOTED_TRANSFORMS = {
    (Direction.FORWARD, 4): Algorithm.FFT,
    (Direction.FORWARD, 13): Algorithm.FFT,  # the same engine, as a fused graph numbers it
    (Direction.BACKWARD_DATA, 5): Algorithm.FFT,
    (Direction.BACKWARD_FILTER, 17): Algorithm.WINOGRAD,
}


def transform_of(direction: Direction, resolved: Resolved) -> Candidate | None:
    """Returns FFT or WINOGRAD if an algorithm's name, or an engine's notes or number, show one."""
    for transform in (Algorithm.FFT, Algorithm.WINOGRAD):
        if any(name.startswith(transform) for name in (resolved.algorithm, *resolved.notes)):
            return transform
    engine = engine_of(resolved.algorithm)
    return _UNNOTED_TRANSFORMS.get((direction, engine.number)) if engine else None
