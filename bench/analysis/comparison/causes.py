"""Finds why a case changed, as far as the two summaries can tell."""

from collections.abc import Iterator, Mapping

from bench.analysis.comparison.result import Change, ChangeCause, Outcome, Verdict
from bench.analysis.comparison.samples import ON_GPU
from bench.analysis.figures import gpu_mhz
from bench.model.figure import PLANNING, Figure, clock_slowdown
from bench.model.summary import CaseRecord, Pass, Status

Changes = Mapping[Figure, Change]


def find_causes(
    old: CaseRecord | None, new: CaseRecord | None, verdict: Verdict, changes: Changes
) -> tuple[ChangeCause, ...]:
    """Returns the causes of a case's verdict, the most telling first.

    A case that is no slower can have causes too: they say what else changed in it.
    """
    if verdict is Verdict.WRONG:
        return (ChangeCause.WRONG_OUTPUT, *(_other_code(old, new) if old and new else ()))
    if old is None or new is None:
        return ()
    if verdict is Verdict.LOST:
        return (_why_lost(old, new),)
    if old.status is not Status.OK or new.status is not Status.OK:
        return ()

    causes = list(_other_code(old, new))
    if ChangeCause.OTHER_ALGORITHM in causes and new.workspace_refused_bytes:
        causes.insert(0, ChangeCause.MEMORY_REFUSED)
    if verdict is Verdict.SLOWER:
        if _clock_fell(old, new):
            causes.insert(0, ChangeCause.GPU_CLOCK)
        if not causes:
            causes += _slower_on_gpu(old, new, changes)
    if _slower(changes, Figure.HOST) or _slower(changes, Figure.STREAM):
        causes += _slower_off_gpu(changes)
    if _slower(changes, Figure.COLD):
        causes.append(ChangeCause.COLD_START)
    if _needs_more_workspace(old, new):
        causes.append(ChangeCause.MORE_WORKSPACE)
    if any(_slower(changes, figure) for figure in PLANNING):
        causes.append(ChangeCause.PLANNING)
    return tuple(causes)


def gpu_clocks_mhz(old: CaseRecord, new: CaseRecord) -> tuple[float, float] | None:
    """Returns the GPU's old and new clock, or None if either is unknown.

    They come from the queued pass, where a slow host cannot be what lowered the clock.
    """
    before, after = gpu_mhz(old, Pass.QUEUED), gpu_mhz(new, Pass.QUEUED)
    return (before, after) if before and after else None


def kernels_differ(old: CaseRecord, new: CaseRecord) -> bool:
    """Returns whether both runs recorded the case's kernels, and these are not the same."""
    # They are sorted because kernels on forked streams have no fixed order.
    return bool(old.kernels and new.kernels and sorted(old.kernels) != sorted(new.kernels))


def _slower(changes: Changes, figure: Figure) -> bool:
    return figure in changes and changes[figure].outcome is Outcome.SLOWER


def _looks_slower(changes: Changes, figure: Figure) -> bool:
    """Returns whether a figure's interval lies above 1, even if that alone proves nothing.

    This lower bar only serves to explain a slowdown that is already established.
    """
    change = changes.get(figure)
    if change is None or change.interval is None or change.outcome is Outcome.UNCHANGED:
        return False
    return change.interval[0] > 1


def _keeps_pace(changes: Changes, figure: Figure) -> bool:
    """Returns whether the stream time grew, and this figure by at least half as much."""
    if figure not in changes or not _slower(changes, Figure.STREAM):
        return False
    return changes[figure].ratio ** 2 >= changes[Figure.STREAM].ratio


def _gpu_is_slower(changes: Changes) -> bool:
    return any(
        _looks_slower(changes, figure) or _keeps_pace(changes, figure)
        for figure in (Figure.CONV, Figure.QUEUED)
    )


def _other_code(old: CaseRecord, new: CaseRecord) -> Iterator[ChangeCause]:
    before, after = old.resolved, new.resolved
    if before and after and before.algorithm != after.algorithm:
        yield ChangeCause.OTHER_ALGORITHM
    elif before and after and before.math is not after.math:
        yield ChangeCause.OTHER_MATH
    elif kernels_differ(old, new):
        yield ChangeCause.OTHER_KERNELS


def _slower_on_gpu(old: CaseRecord, new: CaseRecord, changes: Changes) -> Iterator[ChangeCause]:
    if not _gpu_is_slower(changes):
        if _slower(changes, Figure.GRAPH):
            yield ChangeCause.GRAPH_REPLAY
    elif _conv_is_blameless(changes):
        yield ChangeCause.OTHER_STEPS
    else:
        yield ChangeCause.SAME_KERNELS if old.kernels and new.kernels else ChangeCause.GPU_TIME


def _conv_is_blameless(changes: Changes) -> bool:
    conv, queued = changes.get(Figure.CONV), changes.get(Figure.QUEUED)
    if conv is None or queued is None or _looks_slower(changes, Figure.CONV):
        return False
    return conv.new - conv.old < (queued.new - queued.old) / 4


def _slower_off_gpu(changes: Changes) -> Iterator[ChangeCause]:
    if _gpu_is_slower(changes):
        if _slower(changes, Figure.HOST) and _slower(changes, Figure.STREAM_OVER_QUEUED):
            yield ChangeCause.HOST
    elif _looks_slower(changes, Figure.HOST) or _keeps_pace(changes, Figure.HOST):
        yield ChangeCause.HOST
    elif any(figure in changes for figure in ON_GPU):
        yield ChangeCause.IDLE


def _clock_fell(old: CaseRecord, new: CaseRecord) -> bool:
    clocks = gpu_clocks_mhz(old, new)
    return clocks is not None and clock_slowdown(clocks[1], clocks[0]) > 1


def _needs_more_workspace(old: CaseRecord, new: CaseRecord) -> bool:
    before, after = old.workspace_required_bytes, new.workspace_required_bytes
    return before is not None and after is not None and after > before


def _why_lost(old: CaseRecord, new: CaseRecord) -> ChangeCause:
    if new.status is Status.UNSUPPORTED:
        return ChangeCause.SUPPORT_LOST
    if new.status is Status.OVER_LIMIT:
        return ChangeCause.MORE_WORKSPACE
    if new.status is Status.OUT_OF_MEMORY and _needs_more_workspace(old, new):
        return ChangeCause.MORE_WORKSPACE
    if new.status is Status.OUT_OF_MEMORY and new.workspace_refused_bytes:
        return ChangeCause.MEMORY_REFUSED
    return ChangeCause.BROKEN
