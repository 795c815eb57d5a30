"""Says what fails a comparison, by --threshold, --fail-on, --gate and --accept."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bench.analysis.comparison.result import REGRESSIONS, CaseComparison, GateScope, Verdict
from bench.analysis.comparison.samples import JUDGED
from bench.analysis.comparison.significance import FALSE_ALARM_RATE
from bench.errors import InputError
from bench.model.figure import Figure
from bench.selection import select
from bench.text import quote, suggest

ACCEPTABLE = (*REGRESSIONS, Verdict.INCONCLUSIVE)
LARGEST_PERCENT = 10_000

_COMMENT = re.compile(r"(^|\s)#.*")
_LINE = re.compile(
    rf"""(?P<verdict>{"|".join(verdict.value for verdict in ACCEPTABLE)})
    (\s*<\s*(?P<percent>\d+(\.\d+)?)\s*%?)? :? \s+ (?P<pattern>[^<\s].*)""",
    re.VERBOSE | re.IGNORECASE,
)
_BARE_VERDICT = re.compile(rf"({'|'.join(verdict.value for verdict in ACCEPTABLE)})\s*(<|$)")


@dataclass(frozen=True)
class Acceptance:
    """One line of an --accept file, which excuses the failures that it matches."""

    line: str
    pattern: str
    verdict: Verdict | None = None  # None accepts any
    largest_ratio: float | None = None

    def covers(self, case: CaseComparison) -> bool:
        """Returns whether the line excuses a case, given that its pattern matches the case."""
        if case.verdict not in ACCEPTABLE or self.verdict not in (None, case.verdict):
            return False
        if self.largest_ratio is None:
            return True
        changes = [case.changes[figure] for figure in case.slower_figures]
        return all(change.ratio < self.largest_ratio for change in changes)


@dataclass(frozen=True)
class Policy:
    """The user's choice of which cases to judge, and of what counts as a failure."""

    thresholds: Mapping[Figure, float] = field(default_factory=dict)  # over the defaults
    only: Sequence[str] = ()
    fail_on: frozenset[Verdict] = frozenset(REGRESSIONS)
    accepted: Sequence[Acceptance] = ()
    gate: GateScope = GateScope.ALL
    false_alarm_rate: float = FALSE_ALARM_RATE  # The boards of a fleet share the usual rate.


def parse_accepted(text: str, source: str) -> list[Acceptance]:
    """Reads accepted failures, one `[VERDICT] PATTERN` a line. Errors call the file `source`."""
    acceptances = []
    for number, typed in enumerate(text.splitlines(), 1):
        line = _COMMENT.sub("", typed).strip()
        found = _LINE.fullmatch(line)
        if found and (found["percent"] is None or found["verdict"].lower() == Verdict.SLOWER):
            ratio = 1 + float(found["percent"]) / 100 if found["percent"] else None
            verdict = Verdict(found["verdict"].lower())
            acceptances.append(Acceptance(line, found["pattern"], verdict, ratio))
        elif _BARE_VERDICT.match(line.lower()):
            raise InputError(
                f"{source}, line {number}: write PATTERN, VERDICT PATTERN or slower<20% PATTERN."
            )
        elif line:
            acceptances.append(Acceptance(line, line))
    return acceptances


def covered(acceptance: Acceptance, cases: Sequence[CaseComparison]) -> set[int]:
    """Returns the positions of the cases that a line excuses. Patterns work as in --only."""
    try:
        picked = select([case.record.id for case in cases], [acceptance.pattern])
    except InputError:
        return set()
    return {index for index in picked if acceptance.covers(cases[index])}


def parse_fail_on(fail_on: str) -> frozenset[Verdict]:
    """Returns the verdicts that the text of --fail-on names."""
    known = {verdict.value: verdict for verdict in ACCEPTABLE}
    words = set(fail_on.lower().replace(",", " ").split())
    # An empty list is more often an unset variable than a wish to pass everything.
    if unknown := sorted((words or {""}) - {*known, "none"}):
        raise InputError(
            f"--fail-on does not know {unknown[0]!r}. Give `none`, or some of {', '.join(known)}."
        )
    return frozenset(known[word] for word in words - {"none"})


def parse_gate(gate: str) -> GateScope:
    """Returns the gate that the text of --gate names."""
    try:
        return GateScope(gate.strip().lower())
    except ValueError:
        choices = suggest(gate, (each.value for each in GateScope))
        raise InputError(f"--gate does not know {quote(gate)}. {choices}") from None


def parse_thresholds(arguments: Sequence[str]) -> dict[Figure, float]:
    """Returns the least change that counts in each figure, from `[FIGURE=]PERCENT` arguments.

    A threshold for one figure outranks a threshold for all, whichever comes first.
    """
    by_label = {figure.label: figure for figure in JUDGED}
    general: dict[Figure, float] = {}
    particular: dict[Figure, float] = {}
    for argument in arguments:
        name, _, number = argument.rpartition("=")
        label = name.strip().lower().removesuffix("_ns")
        if not label:
            general = dict.fromkeys(JUDGED, _share(number))
        elif label in by_label:
            particular[by_label[label]] = _share(number)
        else:
            raise InputError(
                f"--threshold knows no figure {quote(name)}. {suggest(name, by_label)}"
            )
    return general | particular


def _share(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent <= LARGEST_PERCENT:
        raise InputError(
            f"--threshold takes a percentage from 0 to {LARGEST_PERCENT:,}, and {quote(text)} is "
            "none. Write 5, 5% or cold=20%."
        )
    return percent / 100
