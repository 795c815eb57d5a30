"""Turns a repeat's blocks into its figures and its rows of launches. Nothing here uses the GPU."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bench.gpu.ticks import typical_ns
from bench.gpu.timer import TimedBlock
from bench.model.case import CONVOLUTIONS
from bench.model.figure import clock_slowdown
from bench.model.launches import COLUMNS, PASSES, UNKNOWN, LaunchColumns
from bench.model.summary import Pass, PassRecord, Repeat

_DISTURBING_SHARE = 0.02  # A smaller loss of time could not turn a choice.
_BRACKET_FIELDS = ("start_ns", "end_ns", "gap_ns", "host_start_ns", "host_end_ns")


@dataclass
class PassBlocks:
    """The blocks of one pass, or the reason why there are none."""

    blocks: list[TimedBlock] = field(default_factory=list)
    reason: str | None = None
    iterations_per_call: int = 1  # more than one where the call replays a graph
    cpu_waits_ns: list[int | None] = field(default_factory=list)  # one for each block

    @property
    def iterations(self) -> int:
        """The number of iterations of the sequence in all blocks."""
        return self.iterations_per_call * sum(block.iterations for block in self.blocks)

    @property
    def elapsed_ns(self) -> int:
        """The GPU's time between the blocks' events."""
        return sum(block.elapsed_ns for block in self.blocks)


def summarise(
    gathered: Mapping[Pass, PassBlocks], labels: Sequence[str], tick_ns: int | None = None
) -> tuple[Repeat, LaunchColumns]:
    """Returns a repeat's figures and launches. `labels` names the steps of one iteration."""
    passes = {name: _pass_record(each) for name, each in gathered.items()}
    repeat = Repeat(tick_ns=tick_ns, passes=passes, disturbed=_was_disturbed(passes))
    gathered = {name: gathered.get(name, PassBlocks()) for name in Pass}
    repeat.stream_ns = _pace_ns(gathered[Pass.STREAM])
    repeat.queued_ns = _pace_ns(gathered[Pass.QUEUED])
    repeat.graph_ns = _pace_ns(gathered[Pass.GRAPH])
    repeat.stream_launches_ns = _pace_ns(gathered[Pass.STREAM_LAUNCHES])
    repeat.queued_launches_ns = _pace_ns(gathered[Pass.QUEUED_LAUNCHES])
    _add_host_figures(repeat, gathered[Pass.STREAM], gathered[Pass.QUEUED], len(labels))

    stream, queued = (_launches(name, gathered[name].blocks, len(labels)) for name in PASSES)
    if queued["step"].size:
        _add_launch_figures(repeat, stream, queued, labels)
    return repeat, _joined(stream, queued)


def _pace_ns(gathered: PassBlocks) -> float | None:
    """Returns total time over iterations. A median would leave out the rare holes."""
    return _rounded(gathered.elapsed_ns / gathered.iterations) if gathered.blocks else None


def _pass_record(gathered: PassBlocks) -> PassRecord:
    blocks = gathered.blocks
    waits_ns = [wait_ns for wait_ns in gathered.cpu_waits_ns if wait_ns is not None]
    return PassRecord(
        iterations=gathered.iterations,
        blocks=len(blocks),
        elapsed_ns=gathered.elapsed_ns,
        gpu_mhz=_weighted_mean((block.gpu_mhz, block.elapsed_ns) for block in blocks),
        cpu_mhz=_weighted_mean((block.cpu_mhz, block.elapsed_ns) for block in blocks),
        cpu_wait_ns=sum(waits_ns) if waits_ns else None,
        reason=gathered.reason,
    )


def _was_disturbed(passes: Mapping[Pass, PassRecord]) -> bool:
    """Returns whether the worker lacked a CPU for a telling share of the stream pass, or of all.

    A repeat's slowness is no evidence of that: a rare hole inside the driver must still count.
    """
    return any(
        sum(each.cpu_wait_ns or 0 for each in some)
        > _DISTURBING_SHARE * sum(each.elapsed_ns for each in some)
        for some in ([passes[Pass.STREAM]], list(passes.values()))
    )


def _weighted_mean(readings: Iterable[tuple[float | None, int]]) -> float | None:
    known = [(value, max(1, weight)) for value, weight in readings if value is not None]
    if not known:
        return None
    values, weights = zip(*known, strict=True)
    return _rounded(np.average(values, weights=weights))


def _add_host_figures(repeat: Repeat, stream: PassBlocks, queued: PassBlocks, steps: int) -> None:
    repeat.host_call_max_ns = float(max(np.diff(block.stamps_ns).max() for block in stream.blocks))
    if repeat.queued_ns is None:
        return
    submitting_ns = sum(int(block.stamps_ns[-1] - block.stamps_ns[0]) for block in queued.blocks)
    repeat.host_ns = _rounded(submitting_ns / queued.iterations)
    if flushes := [block.flush_ns for block in queued.blocks if block.flush_ns is not None]:
        repeat.flush_ns = _rounded(sum(flushes) / queued.iterations)
        return  # The host works ahead during each flush, so its stamps predict no loss.
    late_ns = sum(_late_ns(block, repeat.queued_ns, steps) for block in stream.blocks)
    repeat.host_late_ns = _rounded(late_ns / stream.iterations)


def _late_ns(block: TimedBlock, queued_ns: float, steps: int) -> float:
    """Returns how much the host's submission times delay a GPU that runs at its queued pace.

    No iteration can run before it is submitted, so the block ends as late as its latest iteration
    is. A host held back by a full queue is ahead of the GPU, and so never counts as late.
    """
    submitted = np.append(block.stamps_ns[steps:-1:steps], block.stop_submitted_ns)
    due = queued_ns * np.arange(1, block.iterations + 1)
    return max(0.0, float(np.max(submitted - block.stamps_ns[0] - due)))


def _launches(name: Pass, blocks: Sequence[TimedBlock], steps: int) -> LaunchColumns:
    """Returns one pass's launches, with each column as an array of iterations by steps."""
    brackets = [block.brackets for block in blocks if block.brackets is not None]
    counts = [len(each.start_ns) for each in brackets]
    shape = (sum(counts), steps)
    none = np.empty((0, steps), np.int64)
    columns = {
        field: np.concatenate([none, *(getattr(each, field) for each in brackets)])
        for field in _BRACKET_FIELDS
    }

    def per_block(values: Sequence[int]) -> NDArray[np.int64]:
        return np.broadcast_to(np.repeat(np.array(values, np.int64), counts)[:, None], shape)

    return columns | {
        "pass": np.full(shape, PASSES.index(name)),
        "block": per_block(range(len(brackets))),
        "iteration": np.broadcast_to(np.arange(shape[0])[:, None], shape),
        "step": np.broadcast_to(np.arange(steps), shape),
        "clock_error_ns": per_block([each.clock_error_ns for each in brackets]),
        "stall_ns": np.full(shape, UNKNOWN),
        "unattributed_ns": np.full(shape, UNKNOWN),
    }


def _add_launch_figures(
    repeat: Repeat, stream: LaunchColumns, queued: LaunchColumns, labels: Sequence[str]
) -> None:
    took_ns, tick_ns = queued["end_ns"] - queued["start_ns"], repeat.tick_ns or 0
    for label in labels:
        positions = [index for index, other in enumerate(labels) if other == label]
        repeat.step_ns[label] = _rounded(typical_ns(took_ns[:, positions], tick_ns))
    repeat.conv_ns = next(repeat.step_ns[label] for label in labels if label in CONVOLUTIONS)
    repeat.device_gap_ns = _per_iteration(queued["gap_ns"])

    usual_ns = np.array([typical_ns(step_ns, tick_ns) for step_ns in took_ns.T])
    # Within the clocks' error the queue was as good as empty, so the doubt goes to the stall.
    host_was_late = stream["start_ns"] - stream["clock_error_ns"] < stream["host_end_ns"]
    _split_excess(stream, usual_ns * _slowdown(repeat), tick_ns, host_was_late)
    _split_excess(queued, usual_ns, tick_ns, host_was_late=False)
    repeat.stall_ns = _per_iteration(stream["stall_ns"])
    repeat.unattributed_ns = _per_iteration(stream["unattributed_ns"])
    percentiles = np.percentile(stream["gap_ns"] + stream["stall_ns"], [50, 99, 100])
    repeat.gap_p50_ns, repeat.gap_p99_ns, repeat.gap_max_ns = map(_rounded, percentiles)


def _slowdown(repeat: Repeat) -> float:
    """Returns how much a lower clock slowed the free-running launches, which is not a stall."""
    return clock_slowdown(*(repeat.passes[name].gpu_mhz for name in PASSES))


def _split_excess(
    launches: LaunchColumns,
    usual_ns: NDArray[np.float64],
    tick_ns: int,
    host_was_late: NDArray[np.bool_] | bool,
) -> None:
    """Counts each launch's excess time as a stall if the host was late, or else as unattributed.

    A late host leaves the GPU waiting inside the bracket, where no gap shows it.
    """
    took_ns = launches["end_ns"] - launches["start_ns"]
    excess_ns = took_ns - np.rint(usual_ns).astype(np.int64)
    excess_ns[excess_ns < tick_ns] = 0  # Less than a tick is the event clock's rounding.
    launches["stall_ns"] = np.where(host_was_late, excess_ns, 0)
    launches["unattributed_ns"] = np.where(host_was_late, 0, excess_ns)


def _joined(stream: LaunchColumns, queued: LaunchColumns) -> LaunchColumns:
    """Joins both passes into flat columns, with times counted from the first bracketed call."""
    flat: LaunchColumns = {
        name: np.concatenate([stream[name], queued[name]]).reshape(-1) for name in COLUMNS
    }
    origin_ns = flat["host_start_ns"][:1].sum()  # A quick repeat has no launches.
    for name in ("start_ns", "end_ns", "host_start_ns", "host_end_ns"):
        flat[name] = flat[name] - origin_ns
    return flat


def _per_iteration(times_ns: NDArray[np.int64]) -> float:
    return _rounded(times_ns.sum() / len(times_ns))


def _rounded(value: "float | np.floating") -> float:
    return round(float(value), 1)
