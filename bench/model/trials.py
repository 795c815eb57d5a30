"""Declares what a diagnosis measures, as `diagnosis.json` holds it.

Times are per iteration unless a comment says otherwise.
"""

from enum import Enum

from msgspec import Struct

from bench.model.summary import TraceRecord

LONG_GAP_NS = 50_000  # the watcher kernel has the same threshold
SYNC_EVERY = 8
LARGER_BATCH = 4


class TrialVariant(str, Enum):
    """A way to run a case. Those that leave out a step are named by `without`."""

    STREAM = "stream"
    QUEUED = "queued"
    GRAPH = "graph"
    SUSTAINED = "sustained"  # free-running, in one long block
    GRAPH_OF_ONE = "graph_of_one"
    DELAY_HALF = "delay_half"  # the host waits for this much of an iteration's time
    DELAY_ONCE = "delay_once"
    DELAY_TWICE = "delay_twice"
    SYNC_EACH = "sync_each"
    SYNC_SOME = "sync_some"
    LARGER = "larger"
    LARGER_QUEUED = "larger_queued"
    SMALLER = "smaller"
    SMALLER_QUEUED = "smaller_queued"
    OTHER_CLEAR = "other_clear"  # fill kernels for memset calls, or the reverse
    EMPTY = "empty"  # for these two an iteration is one empty kernel
    EMPTY_SYNCED = "empty_synced"
    PACED = "paced"
    CONNECTIONS_1 = "connections_1"  # from here on, each has a process of its own
    CONNECTIONS_8 = "connections_8"
    CONNECTIONS_32 = "connections_32"
    EAGER = "eager"
    TRACED = "traced"


def without(label: str) -> str:
    """Returns the name of the variant that leaves out the steps with this label."""
    return f"without:{label}"


class Reading(Struct, frozen=True, kw_only=True):
    """The pace of one variant in one process."""

    usual_ns: float  # the lower quartile of its short blocks, which rare holes do not move
    mean_ns: float  # total time over iterations
    host_ns: float | None = None  # the sum of each call's median
    gpu_mhz: float | None = None
    added_ns: float | None = None  # the delay per call, or the pause before each frame
    first_call_ns: float | None = None  # one convolution, the case's first in that process
    workspace_given_bytes: int | None = None  # only where the variant had a process of its own


class LongGap(Struct, frozen=True, array_like=True):
    """A step that ended far later after the previous one than it usually does."""

    position: int  # in steps, from the start of the stretch
    excess_ns: int
    host_excess_ns: int  # likewise for its call or the one before, whichever was slower


class Stretch(Struct, frozen=True, kw_only=True):
    """A series of steps that were followed one by one with events."""

    steps: int
    elapsed_ns: int
    gaps: list[LongGap]


class Watch(Struct, frozen=True):
    """The jumps in the GPU's timer that the watcher kernel saw, in all its slices."""

    watched_ns: int
    jumps: int
    away_ns: int


class KernelPair(Struct, frozen=True):
    """The gaps of a trace between two operations that follow each other."""

    before: str
    after: str
    median_ns: float  # of one gap
    queued_ns: float  # the usual gap where `after` was already queued, per iteration


class Round(Struct, kw_only=True):
    """The results of one repeat of every experiment."""

    readings: dict[str, Reading] = {}  # by variant
    skipped: dict[str, str] = {}  # by variant: why it did not run
    conv_host_ns: float | None = None  # the host's median time in one convolution call
    workspace_given_bytes: int | None = None
    free: Stretch | None = None
    slowed: Stretch | None = None  # with a host delay, to tell a period in time from one in steps
    queued: Stretch | None = None
    watch: Watch | None = None
    trace: TraceRecord | None = None
    pairs: list[KernelPair] = []


class Trials(Struct, kw_only=True):
    """All that was measured of one case."""

    launches: int  # kernels and memsets in one iteration
    launch_blocking: bool = False  # CUDA_LAUNCH_BLOCKING was set
    larger_input: tuple[int, ...] | None = None
    smaller_input: tuple[int, ...] | None = None
    rounds: list[Round] = []
