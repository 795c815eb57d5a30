"""Decides whether a sweep measures the GPU's peaks, and for how long."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench.config.faults import Invalid
from bench.config.scalars import flag
from bench.model.case import Case

PEAKS_KEY = "peaks"
_PARTS_OF_A_REPEAT = 8
_LONGEST_SPAN_NS, _LONGEST_WARMUP_NS = 50_000_000, 100_000_000


def wants_peaks(config: Mapping[str, Any]) -> bool:
    """Returns whether a config, as a plan or a run stores it, leaves the peaks to be measured."""
    try:
        return flag(str(config.get(PEAKS_KEY, True)))
    except Invalid:
        return True  # Only an edited summary can hold such a value.


def peak_span_and_warmup_ns(cases: Sequence[Case]) -> tuple[int, int]:
    """Returns how long each rate is sampled and warmed up. Short sampling shortens both."""
    duration_ns = max(case.sampling.duration_ns for case in cases)
    warmup_ns = max(case.sampling.warmup_ns for case in cases)
    span_ns = min(duration_ns // _PARTS_OF_A_REPEAT, _LONGEST_SPAN_NS)
    return span_ns, min(warmup_ns, _LONGEST_WARMUP_NS)
