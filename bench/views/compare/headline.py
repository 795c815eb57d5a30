"""Puts a whole comparison into words: whether it passed, and what to know before reading on."""

from collections import Counter
from collections.abc import Iterator

from bench.analysis.comparison.result import REGRESSIONS, Blocker, Comparison, GateScope, Verdict
from bench.text import counted
from bench.views.compare.reasons import NEVER_WORKED, lacks_quiet_repeats, old_to_new
from bench.views.engines import PLANNING_TASKS
from bench.views.names import SIMULATED, apis_of, field_change, run_description, scope

_BLOCKER_NAMES = {
    Blocker.HARDWARE: "the boards cannot be compared",
    Blocker.OLD_UNFINISHED: "the old run is unfinished",
    Blocker.NEW_UNFINISHED: "the new run is unfinished",
    Blocker.NOTHING_COMPARED: "no case was timed in both runs",
    Blocker.MOSTLY_INCONCLUSIVE: "most cases are inconclusive",
}
_BLOCKER_STEPS = {
    Blocker.OLD_UNFINISHED: "The old run is unfinished. If its software is still installed, "
    "complete it with sweep --resume; if not, read what follows, and keep the new run as the "
    "baseline.",
    Blocker.NEW_UNFINISHED: "The new run is unfinished. Complete it with sweep --resume.",
    Blocker.NOTHING_COMPARED: "No case was timed in both runs. To measure the old run's cases, "
    "give its summary.json to bench sweep.",
}
_NONE_USED = (
    "No layer's best case and no pick of cuDNN's was timed in both runs, so --gate used has no "
    "times to judge. Widen --only, or give the old run's summary.json to bench sweep."
)
_QUICK = (
    "Its clear losers have one repeat, which cannot show their noise, and it has no convolution or "
    "graph times, so a regression there can go unseen."
)


def headline(comparison: Comparison) -> str:
    """Returns the first line, such as `FAIL: 3 slower, 1 lost`."""
    failures = Counter(case.verdict for case in comparison.cases if comparison.fails(case))
    gated, narrow = comparison.gated, comparison.gate is GateScope.USED
    cases = counted(len(gated), "case") + (" that you would ship" if narrow else "")
    among = f", of {cases}" if narrow else ""
    ranks = sum(case.only_informs and case.verdict in REGRESSIONS for case in comparison.cases)
    if not comparison.passed:
        blockers = [_blocker_name(comparison, blocker) for blocker in comparison.blockers]
        failed = [_tally(failures) + among] if failures else []
        return f"FAIL: {'; '.join((*blockers, *failed))}"
    if excused := Counter(case.verdict for case in gated if case.action):
        return f"PASS: allowing {_tally(excused)}{among}"
    doubts = _inconclusive(comparison)
    but = f", but {doubts:,} inconclusive" if doubts else ""
    aside = f"; {counted(ranks, 'rank')} got worse, which fails nothing" if ranks else ""
    return f"PASS: no regression found in {cases}{but}{aside}"


def _blocker_name(comparison: Comparison, blocker: Blocker) -> str:
    if blocker is Blocker.HARDWARE and comparison.modes_differ:
        return "unlike power modes cannot be compared"
    return _BLOCKER_NAMES[blocker]


def tally(comparison: Comparison) -> str:
    """Counts the cases by verdict, as in `200 cases: 3 slower, 197 unchanged.`"""
    total = counted(len(comparison.cases), "case")
    never = f"{comparison.never_worked:,} {NEVER_WORKED}" if comparison.never_worked else ""
    counts = "; ".join(filter(None, (_tally(comparison.counts), never)))
    return f"{total}: {counts}." if counts else f"{total}."


def run_lines(comparison: Comparison) -> list[str]:
    """Returns a line that describes the old run, and one for the new."""
    turns = " (interleaved with the old)" if comparison.interleaved else ""
    old, new = map(run_description, (comparison.old, comparison.new))
    return [f"Old: {old}", f"New: {new}{turns}"]


def blocker_message(comparison: Comparison, blocker: Blocker) -> str:
    """Says why a blocker fails the comparison, and what to do next."""
    if blocker is Blocker.HARDWARE:
        changes = (field_change(each, comparison.environment[each]) for each in comparison.hardware)
        if comparison.modes_differ:
            return (
                f"The power modes differ: {', '.join(changes)}. That alone can change every "
                "time, so this is no regression test. Match them and measure again; to set the "
                "modes side by side by time and energy, use bench history."
            )
        return (
            f"The board or its settings differ: {', '.join(changes)}. That alone can change "
            "every time, so do not blame software yet. Match them and measure again; to set "
            "different boards side by side, use bench history."
        )
    if blocker is Blocker.MOSTLY_INCONCLUSIVE:
        return f"Most cases are inconclusive. {_how_to_settle(comparison)}"
    if blocker is Blocker.NOTHING_COMPARED and any(case.figure for case in comparison.cases):
        return _NONE_USED
    return _BLOCKER_STEPS[blocker]


def warnings(comparison: Comparison) -> list[str]:
    """Returns a sentence on each thing that weakens the comparison without failing it."""
    old, new = comparison.old, comparison.new
    found = [SIMULATED] if new.simulated else []
    if old.quick:
        found.append(
            f"The old run was made with --quick, so it is a poor baseline. {_QUICK} Sweep a "
            "baseline without --quick."
        )
    if new.quick:
        reason = "" if old.quick else f" {_QUICK}"
        found.append(f"The new run was made with --quick.{reason} Do not keep it as a baseline.")
    if disturbed := sum(case.disturbed for case in comparison.cases):
        found.append(
            f"Other programs took the CPU during every repeat of {counted(disturbed, 'case')}, "
            "in one run or both. A change that this could explain is inconclusive. Measure again "
            "on a quiet machine."
        )
    if old.method != new.method:
        found.append(
            f"The runs were measured by different methods ({old.method} and {new.method}), so a "
            "figure may differ for that reason alone. Use one version of bench for both."
        )
    if pinned := len(comparison.pins_across_versions):
        found.append(
            f"The cuDNNs differ, and pinned engines are matched by name ({counted(pinned, 'case')})"
            ". An engine's number and knobs may mean something else in another version."
        )
    found += _slower_planning(comparison)
    for warning in dict.fromkeys((*old.warnings, *new.warnings)):
        sides = [name for name, run in (("old", old), ("new", new)) if warning in run.warnings]
        found.append(f"In {f'the {sides[0]} run' if len(sides) == 1 else 'both runs'}: {warning}")
    if renamed := sum(case.renamed for case in comparison.cases):
        found.append(f"{counted(renamed, 'case')} matched only under another layer name.")
    if faults := len(comparison.known_faults):
        found.append(
            f"{counted(faults, 'case')} gave a wrong output, failed, crashed or timed out in the "
            "new run, but did not work in the old one either."
        )
    found += (
        f"The accepted failure {line!r} excuses no case, so it can be removed."
        for line in comparison.unused_acceptances
    )
    return found


def _slower_planning(comparison: Comparison) -> Iterator[str]:
    for figure, task in PLANNING_TASKS.items():
        grown = [
            case.changes[figure] for case in comparison.cases if figure in case.slower_planning
        ]
        if grown:
            worst = old_to_new(max(grown, key=lambda change: change.new - change.old))
            yield (
                f"{task.capitalize()} takes longer in {counted(len(grown), 'case')}, at worst "
                f"{worst}. That delays the first call of each shape, and fails nothing."
            )


def comparison_scope(comparison: Comparison) -> str:
    """Says which of cuDNN's APIs the comparison covers."""
    return scope(apis_of(comparison.old, comparison.new))


def _how_to_settle(comparison: Comparison) -> str:
    doubts = _inconclusive(comparison)
    unsure = (case for case in comparison.gated if case.verdict is Verdict.INCONCLUSIVE)
    if 2 * sum(case.disturbed or lacks_quiet_repeats(case) for case in unsure) > doubts:
        return "Other programs took the CPU, so measure again on a quiet machine."
    advised = comparison.repeats_to_settle()
    if advised is None:
        return "More repeats would not settle them: run bench doctor to find what disturbs them."
    repeats, settled = advised
    return f"{repeats} repeats in each run would settle {settled:,} of the {doubts:,}."


def _inconclusive(comparison: Comparison) -> int:
    return sum(case.verdict is Verdict.INCONCLUSIVE for case in comparison.gated)


def _tally(counts: dict[Verdict, int]) -> str:
    return ", ".join(f"{count:,} {verdict.value}" for verdict, count in counts.items())
