"""Reads how long each case is sampled, and how long it may take."""

from dataclasses import dataclass, field, replace
from typing import Any

from bench.config.estimate import PASSES, sampling_ns
from bench.config.faults import Invalid
from bench.config.nodes import Section
from bench.config.scalars import flag, time_ns, whole
from bench.model.case import Sampling
from bench.model.geometry import Geometry
from bench.units import format_ns

SAMPLING_KEYS = (
    "repeats",
    "extra_repeats",
    "duration",
    "iterations",
    "warmup",
    "timeout",
    "cold_start",
    "energy",
)

MAX_REPEATS = 1000
MAX_DURATION_NS = 24 * 3600 * 10**9
MAX_TIMEOUT_NS = 7 * MAX_DURATION_NS
_LEAST_ITERATION_NS = 1000  # no launch is quicker
_SET_UP_NS = 30 * 10**9
_DURATION_MARGIN = 4
_ITERATIONS_MARGIN = 20  # their time is only a guess, and a bad algorithm is far slower


@dataclass(frozen=True)
class SamplingChoice:
    """Sampling as a config gives it. `timeout_line` is None if nobody chose the timeout."""

    sampling: Sampling = field(default_factory=Sampling)
    timeout_line: int | None = None

    def for_shape(self, geometry: Geometry, steps: int) -> Sampling:
        """Returns the sampling, with a default timeout raised to leave room for it."""
        sampling = self.sampling
        if self.timeout_line is not None:
            return sampling
        margin = _DURATION_MARGIN if sampling.iterations is None else _ITERATIONS_MARGIN
        needed_ns = _SET_UP_NS + margin * sampling_ns(sampling, geometry, steps)
        if needed_ns <= sampling.timeout_ns:
            return sampling
        return replace(sampling, timeout_ns=min(needed_ns, MAX_TIMEOUT_NS))


def read_sampling(section: Section, inherited: SamplingChoice) -> SamplingChoice:
    """Returns the inherited sampling, with what the section gives in its place."""
    if section.entries.keys().isdisjoint(SAMPLING_KEYS):
        return inherited
    given: dict[str, Any] = {
        "repeats": section.text("repeats", repeats),
        "extra_repeats": section.text("extra_repeats", extra_repeats),
        "duration_ns": section.text("duration", lambda text: checked_duration(time_ns(text))),
        "iterations": section.text("iterations", whole),
        "warmup_ns": section.text("warmup", lambda text: checked_warmup(time_ns(text))),
        "timeout_ns": section.text("timeout", lambda text: checked_timeout(time_ns(text))),
        "cold_start": section.text("cold_start", flag),
        "energy": section.text("energy", flag),
    }
    changes = {name: value for name, value in given.items() if value is not None}
    if "duration" in section and "iterations" in section:
        section.faults.add(
            max(section.entries[key].line for key in ("duration", "iterations")),
            "duration and iterations both say how long to sample. Keep one.",
        )
    elif "duration" in section:
        changes["iterations"] = None
    elif "iterations" in section:
        changes["duration_ns"] = Sampling().duration_ns
    line = section.entries["timeout"].line if "timeout_ns" in changes else inherited.timeout_line
    return SamplingChoice(replace(inherited.sampling, **changes), line)


def repeats(text: str) -> int:
    """Reads a number of repeats."""
    return whole(text, most=MAX_REPEATS)


def extra_repeats(text: str) -> int:
    """Reads the most repeats that a case may get beyond its own, which may be none."""
    return whole(text, least=0, most=MAX_REPEATS)


def checked_duration(duration_ns: int) -> int:
    """Returns the duration, or refuses one that is out of range."""
    return _within(duration_ns, 1, MAX_DURATION_NS)


def checked_warmup(warmup_ns: int) -> int:
    """Returns the warm-up time, or refuses one that is out of range."""
    return _within(warmup_ns, 0, MAX_DURATION_NS)


def checked_timeout(timeout_ns: int) -> int:
    """Returns the timeout, or refuses one that is out of range."""
    return _within(timeout_ns, 1, MAX_TIMEOUT_NS)


def check_timeout_can_be_met(sampling: Sampling) -> None:
    """Refuses a timeout that would end every case."""
    if sampling.iterations is None:
        least_ns = sampling.warmup_ns + sampling.duration_ns
    else:
        least_ns = sampling.warmup_ns + PASSES * sampling.iterations * _LEAST_ITERATION_NS
    if sampling.timeout_ns <= least_ns:
        raise Invalid(
            f"{format_ns(sampling.timeout_ns)} cannot be met, since warm-up and sampling take at "
            f"least {format_ns(least_ns)}. Raise the timeout, or sample less."
        )


def _within(value_ns: int, least_ns: int, most_ns: int) -> int:
    if value_ns < least_ns:
        raise Invalid("it is too short. Give a time above 0, such as 400ms.")
    if value_ns > most_ns:
        raise Invalid(f"it is too long. Give at most {format_ns(most_ns)}.")
    return value_ns
