"""What to do about a case, in words."""

from bench.analysis.comparison.result import Action, ActionKind, CaseComparison
from bench.render.numbers import bytes_rounded_up
from bench.units import format_ns

_PLAIN_REMEDIES = {
    ActionKind.MATCH_HARDWARE: "measure again on the old run's board, power mode and clocks",
    ActionKind.FIX_CLOCKS: "lock the clocks, check the cooling, and measure again",
    ActionKind.FREE_MEMORY: "close other programs or reboot, to free memory, and measure again",
    ActionKind.CHECK_HOST: "look for other load on the CPU, and check its clock",
    ActionKind.CHECK_STEPS: "compare step_ns in the two summaries to find which, and fuse or "
    "drop it",
    ActionKind.WARM_UP: "run the layer once at start-up, before its time matters",
    ActionKind.SWEEP_ALGORITHMS: "sweep this layer with algorithms: all, to look for a better one",
    ActionKind.STAY_OR_REPORT: "no other algorithm measured does better: keep the old version, "
    "or report it",
    ActionKind.MEASURE: "measure it by giving the old summary.json to bench sweep",
}


def advice(case: CaseComparison) -> str:
    """`pin IMPLICIT_PRECOMP_GEMM: 1.12 ms`. Empty if there is nothing to do."""
    action = case.action
    if action is None:
        return ""
    time = "" if action.time_ns is None else f": {format_ns(action.time_ns)}"
    workspace = bytes_rounded_up(action.workspace_bytes)
    match action.kind:
        case ActionKind.PIN:
            room = f", with {workspace} of workspace" if action.workspace_bytes else ""
            return f"pin {_algorithm(action, case)}{time}{room}"
        case ActionKind.TRY_OLD_PICK:
            then = f", which took {format_ns(action.time_ns)}" if action.time_ns else ""
            return f"pin {_algorithm(action, case)}{then} before; sweep it first, to confirm"
        case ActionKind.RAISE_WORKSPACE:
            return f"raise the workspace limit to {workspace}{time}"
        case ActionKind.USE_GRAPH:
            return f"replay the launches as a CUDA graph{time}"
    return _PLAIN_REMEDIES[action.kind]


def _algorithm(action: Action, case: CaseComparison) -> str:
    assert action.algorithm is not None
    name, math = action.algorithm.algorithm, action.algorithm.math
    return name if math is case.record.math else f"{name} with {math.value} math"
