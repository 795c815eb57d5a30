"""A profile without timestamps: how often each thing ran, and for how long in all."""

from dataclasses import dataclass

from bench.model.timeline import OpKind, Source


@dataclass(frozen=True)
class Total:
    """One kernel, kind of copy or CUDA call."""

    name: str
    kind: OpKind | None  # None for a call
    count: int
    time_ns: int


@dataclass(frozen=True)
class Totals:
    """What a summary holds in place of a `Timeline`."""

    source: Source
    ops: tuple[Total, ...]
    calls: tuple[Total, ...]
