"""Puts one case of a comparison into words: why it got its verdict, and what to do about it."""

from bench.analysis.comparison.causes import gpu_clocks_mhz
from bench.analysis.comparison.result import (
    REGRESSIONS,
    Action,
    ActionKind,
    CaseComparison,
    Change,
    ChangeCause,
    Outcome,
    Verdict,
)
from bench.analysis.comparison.samples import ON_GPU, only_disturbed
from bench.model.candidate import FIND, HEURISTIC, Api
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Status
from bench.render.numbers import bytes_rounded_up, percent
from bench.text import listed
from bench.trace.names import kernel_label
from bench.units import format_ns
from bench.views.engines import BENCHMARK_MODE, PLANNING_TASKS, engine_change
from bench.views.names import status_name

NEVER_WORKED = "worked in neither run"

_PLAIN_CAUSES = {
    ChangeCause.HARDWARE: "the board or its settings differ, so the software may not be at fault",
    ChangeCause.SAME_KERNELS: "the same kernels are slower",
    ChangeCause.GPU_TIME: "the GPU takes longer, and which kernels ran was not recorded",
    ChangeCause.OTHER_STEPS: "the convolution is unchanged and the steps or gaps around it are "
    "slower",
    ChangeCause.GRAPH_REPLAY: "replaying it as a graph is slower, though plain launches are not",
    ChangeCause.IDLE: "the GPU's own pace is unchanged, and the free-running loop loses more time",
}
_PLAIN_REMEDIES = {
    ActionKind.MATCH_HARDWARE: "measure again on the old run's board, power mode and clocks",
    ActionKind.FIX_CLOCKS: "lock the clocks, check the cooling, and measure again",
    ActionKind.FREE_MEMORY: "close other programs or reboot, to free memory, and measure again",
    ActionKind.CHECK_HOST: "look for other load on the CPU, and check its clock",
    ActionKind.CHECK_STEPS: "find that step in each run's `report --full`, and fuse or drop it",
    ActionKind.WARM_UP: "run the layer once at start-up, before its time matters",
    ActionKind.SWEEP_ALGORITHMS: "sweep this layer with `algorithms: all` to look for a better one",
    ActionKind.STAY_OR_REPORT: "no other measured algorithm does better: keep the old version, "
    "or report this to NVIDIA",
    ActionKind.MEASURE: "to measure it, give the old run to `sweep` as its config",
}
_FIGURE_CAUSES = (ChangeCause.SAME_KERNELS, ChangeCause.GPU_TIME, ChangeCause.OTHER_STEPS)
_OTHER_CODE = {ChangeCause.OTHER_ALGORITHM, ChangeCause.OTHER_MATH, ChangeCause.OTHER_KERNELS}
_KERNELS_NAMED = 2
_KERNEL_WIDTH = 80


def explanation(case: CaseComparison) -> str:
    """Returns the reason for a case's verdict and the advice on it, as whole sentences."""
    reason, action = why(case), advice(case)
    others = [
        f"{figure.label} {signed(case.changes[figure].ratio)}"
        for figure in case.much_slower_figures
    ]
    sentences = (reason + (f" ({', '.join(others)})" if others else ""), action)
    return " ".join(_sentence(text) for text in sentences if text)


def _sentence(text: str) -> str:
    """Returns a clause as a sentence. A name at its start keeps its own spelling."""
    start = text[0] if text.startswith(("cuDNN", "rank")) else text[0].upper()
    return f"{start}{text[1:]}."


def why(case: CaseComparison) -> str:
    """Returns the reasons for a verdict, as clauses joined by semicolons. There may be none."""
    clauses = [_opening(case), *(_cause(case, cause) for cause in case.causes)]
    if case.verdict is Verdict.SLOWER and not case.causes:
        clauses.append("the summaries hold too few figures to tell why")
    if case.verdict is Verdict.FASTER and not _OTHER_CODE.intersection(case.causes):
        clauses.insert(0, _why_faster(case))
    if case.disturbed and case.changes:
        clauses.insert(0, _disturbance(case))
    if case.only_informs and case.verdict in REGRESSIONS:
        clauses.append("a rank only informs, and fails nothing")
    if case.renamed and case.old:
        clauses.append(f"matched with the layer that was called {case.old.layer}")
    return "; ".join(filter(None, clauses))


def verdict_name(case: CaseComparison) -> str:
    """Returns a case's verdict, marked if the user has accepted it."""
    if case.never_worked:
        return NEVER_WORKED
    return case.verdict.value + (" (accepted)" if case.accepted else "")


def signed(ratio: float) -> str:
    """Writes a ratio as a change in percent, such as `+5.2%` or `-31%`."""
    return f"{'+' if round(ratio, 3) >= 1 else '-'}{percent(abs(ratio - 1))}"


def old_to_new(change: Change) -> str:
    """Writes a change as its two times, such as `1.12 ms → 1.5 ms`."""
    return f"{format_ns(change.old)} → {format_ns(change.new)}"


def _opening(case: CaseComparison) -> str:
    old, new = case.old, case.new
    if new is None:
        return "the new run lacks it"
    if case.verdict is Verdict.MISSING:
        return "the new run stopped before measuring it"
    if case.verdict is Verdict.INCONCLUSIVE:
        return _doubt(case)
    if case.verdict is Verdict.NEW:
        return "only the new run has it" + ("" if new.status is Status.OK else f": {_ending(new)}")
    if old and case.verdict is Verdict.GAINED:
        return f"it now works, and was {status_name(old.status)}"
    if old and case.verdict is Verdict.UNCHANGED and new.status is not Status.OK:
        if old.status is new.status:
            return f"{status_name(new.status)} in both runs"
        return f"it was {status_name(old.status)}, and is now {_ending(new)}"
    return ""


def _why_faster(case: CaseComparison) -> str:
    faster = case.faster_figures
    if Figure.CONV in faster or Figure.QUEUED in faster:
        known = case.old and case.old.kernels and case.record.kernels
        return "the same kernels are faster" if known else "the GPU takes less time"
    if case.figure is Figure.COLD:
        return "the cold start is faster"
    if case.figure in ON_GPU:
        return "replaying it as a graph is faster"
    if Figure.HOST in faster:
        return f"the host is faster ({old_to_new(case.changes[Figure.HOST])} per iteration)"
    return "the free-running loop takes less time"


def _disturbance(case: CaseComparison) -> str:
    sides = [name for name, side in (("old", case.old), ("new", case.new)) if only_disturbed(side)]
    runs = f"the {sides[0]} run" if len(sides) == 1 else "both runs"
    return f"other programs took the CPU during all its repeats in {runs}"


def lacks_quiet_repeats(case: CaseComparison) -> bool:
    """Says whether a busy CPU, and not the config, left a case too few repeats to judge."""
    too_few = case.change is not None and case.change.outcome is Outcome.TOO_FEW
    return too_few and any(side and side.disturbed_repeats for side in (case.old, case.new))


def _doubt(case: CaseComparison) -> str:
    change = case.change
    if change is None:
        return "the runs have no figure in common"
    if case.disturbed:
        return "measure it again on a quiet machine"
    if lacks_quiet_repeats(case):
        return "too few of its repeats were undisturbed; measure it again on a quiet machine"
    doubt = {
        Outcome.TOO_FEW: "one repeat cannot show the noise",
        Outcome.NOISY: "too much noise",
    }.get(change.outcome, "a change this small may be chance")
    if change.hidden_by_ticks and change.outcome is not Outcome.TOO_FEW:
        return "the event clock's ticks may explain it; measure both again with a longer duration"
    each, alone = change.repeats_needed, change.new_repeats_needed
    if each is None and alone is None:
        if change.outcome is Outcome.UNPROVEN:
            return (
                f"{doubt}, or drift between the runs; more repeats would not settle it, but "
                "measuring both cuDNNs in one run with `sweep --cudnn` might"
            )
        return f"{doubt}; even 100 repeats would not settle it, so find the noise with `doctor`"
    if alone is not None and (each is None or alone <= each):
        return f"{doubt}; {alone} repeats in the new run would settle it"
    return f"{doubt}; {each} repeats in each run would settle it" + (
        f", or {alone} in the new run alone" if alone else ""
    )


def _cause(case: CaseComparison, cause: ChangeCause) -> str:
    old, new = case.old, case.record
    if cause is ChangeCause.WRONG_OUTPUT:
        return "the output is now wrong" + (f" ({new.reason})" if new.reason else "")
    assert old is not None
    match cause:
        case ChangeCause.GPU_CLOCK if clocks := gpu_clocks_mhz(old, new):
            return f"the GPU clock fell from {clocks[0]:.0f} to {clocks[1]:.0f} MHz"
        case ChangeCause.OTHER_ALGORITHM if old.resolved and new.resolved:
            if new.api is Api.GRAPH:
                return engine_change(new.algorithm, old.resolved, new.resolved)
            chooser = "find" if new.algorithm == FIND else "the heuristic"
            now, then = new.resolved.algorithm, old.resolved.algorithm
            return f"{chooser} now picks {now} instead of {then}"
        case ChangeCause.MEMORY_REFUSED:
            refused = bytes_rounded_up(new.workspace_refused_bytes)
            return f"the driver refused {refused} of workspace, so cuDNN may not be at fault"
        case ChangeCause.OTHER_MATH if old.resolved and new.resolved:
            return f"it now runs with {new.resolved.math.value} math, not {old.resolved.math.value}"
        case ChangeCause.OTHER_KERNELS:
            return _other_kernels(old.kernels or [], new.kernels or [])
        case ChangeCause.HOST:
            return _slower_host(case)
        case ChangeCause.COLD_START:
            return f"the cold start is slower ({old_to_new(case.changes[Figure.COLD])})"
        case ChangeCause.MORE_WORKSPACE:
            before, after = (bytes_rounded_up(side.workspace_required_bytes) for side in (old, new))
            return f"it needs more workspace ({before} → {after})"
        case ChangeCause.PLANNING:
            return "; ".join(
                f"{PLANNING_TASKS[figure]} takes longer ({old_to_new(case.changes[figure])})"
                for figure in case.slower_planning
            )
        case ChangeCause.SUPPORT_LOST:
            return "support was lost" + (f" ({new.reason})" if new.reason else "")
        case ChangeCause.BROKEN:
            return f"it worked, and now ends as {_ending(new)}"
    return _PLAIN_CAUSES[cause]


def _slower_host(case: CaseComparison) -> str:
    times = old_to_new(case.changes[Figure.HOST])
    if case.verdict is not Verdict.SLOWER or case.figure is not Figure.STREAM:
        return f"the host is slower ({times} per iteration)"
    if any(cause in _FIGURE_CAUSES for cause in case.causes) or len(case.slower_figures) > 1:
        return f"the host is slower too ({times} per iteration)"
    return f"the GPU is unchanged and the host is slower ({times} per iteration)"


def _other_kernels(old: list[str], new: list[str]) -> str:
    added = [name for name in dict.fromkeys(new) if name not in old]
    if not added:
        return f"other kernels run ({len(old)} → {len(new)} launches per call)"
    labels = (kernel_label(name, _KERNEL_WIDTH) for name in added)
    return f"other kernels run (now {listed(labels, most=_KERNELS_NAMED)})"


def _ending(record: CaseRecord) -> str:
    return status_name(record.status) + (f" ({record.reason})" if record.reason else "")


def advice(case: CaseComparison) -> str:
    """Returns what to do about a case, if anything, such as `pin WINOGRAD: 1.12 ms`."""
    action = case.action
    if action is None:
        return ""
    time = "" if action.time_ns is None else f": {format_ns(action.time_ns)}"
    workspace = bytes_rounded_up(action.workspace_bytes)
    match action.kind:
        case ActionKind.PIN:
            room = f", with {workspace} of workspace" if action.workspace_bytes else ""
            return f"pin {_algorithm(action, case)}{time}{room}{_in_pytorch(case)}"
        case ActionKind.TRY_OLD_PICK:
            then = f", which took {format_ns(action.time_ns)}" if action.time_ns else ""
            return f"pin {_algorithm(action, case)}{then} before; sweep it first, to confirm"
        case ActionKind.RAISE_WORKSPACE:
            return f"raise the workspace limit to {workspace}{time}"
        case ActionKind.USE_GRAPH:
            return f"replay the launches as a CUDA graph{time}"
    return _PLAIN_REMEDIES[action.kind]


def _in_pytorch(case: CaseComparison) -> str:
    """Returns what PyTorch offers in place of a pin, for a case that stands for its default."""
    if case.record.api is Api.GRAPH and case.record.algorithm == HEURISTIC:
        return f"; PyTorch cannot pin an engine, so there try {BENCHMARK_MODE}"
    return ""


def _algorithm(action: Action, case: CaseComparison) -> str:
    assert action.algorithm is not None
    name, math = action.algorithm.algorithm, action.algorithm.math
    return name if math is case.record.math else f"{name} with {math.value} math"
