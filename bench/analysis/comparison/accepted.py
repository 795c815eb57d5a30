"""The list of accepted failures: `[VERDICT] PATTERN`, one to a line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bench.analysis.comparison.result import REGRESSIONS, CaseComparison, Verdict
from bench.errors import InputError
from bench.selection import select

ACCEPTABLE = (*REGRESSIONS, Verdict.INCONCLUSIVE)

_COMMENT = re.compile(r"(^|\s)#.*")
_LINE = re.compile(
    rf"""(?P<verdict>{"|".join(verdict.value for verdict in ACCEPTABLE)})
    (\s*<\s*(?P<percent>\d+(\.\d+)?)\s*%?)? :? \s+ (?P<pattern>[^<\s].*)""",
    re.VERBOSE | re.IGNORECASE,
)
_BARE_VERDICT = re.compile(rf"({'|'.join(verdict.value for verdict in ACCEPTABLE)})\s*(<|$)")


@dataclass(frozen=True)
class Acceptance:
    """One line."""

    line: str
    pattern: str
    verdict: Verdict | None = None  # None accepts any
    largest_ratio: float | None = None

    def covers(self, case: CaseComparison) -> bool:
        """For a case that the pattern picks."""
        if case.verdict not in ACCEPTABLE or self.verdict not in (None, case.verdict):
            return False
        if self.largest_ratio is None:
            return True
        changes = [case.changes[figure] for figure in case.slower_figures]
        return all(change.ratio < self.largest_ratio for change in changes)


def parse_accepted(text: str, source: str) -> list[Acceptance]:
    """`source` names the file in errors."""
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
    """The positions of the cases that it excuses. Patterns read as those of --only do."""
    try:
        picked = select([case.record.id for case in cases], [acceptance.pattern])
    except InputError:
        return set()
    return {index for index in picked if acceptance.covers(cases[index])}
