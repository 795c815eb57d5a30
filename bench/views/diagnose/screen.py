"""Shows a diagnosis on one screen: the causes, the remedies with their gains, and the answers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.analysis.diagnosis.conclude import profile_command, ranked_findings
from bench.analysis.diagnosis.contrast import STATES
from bench.analysis.groups import partition
from bench.invocation import command
from bench.model.diagnosis import (
    AlgorithmContrast,
    CaseDiagnosis,
    Diagnosis,
    LossCause,
    LossFinding,
)
from bench.model.summary import SUMMARY
from bench.render.document import (
    Band,
    Bullets,
    Cell,
    Column,
    Document,
    Lines,
    NextStep,
    Paragraph,
    Role,
    Row,
    Table,
)
from bench.render.screen import SCREEN_LINES, Elastic, Part, closing, elastic_list, fit, more
from bench.text import elide
from bench.units import format_ns
from bench.views.diagnose.document import (
    CAUSE_NAMES,
    CAUSE_ROLES,
    diagnosis_scope,
    diagnosis_warnings,
    effect_figures,
    fine_scale,
)
from bench.views.names import SIMULATED, machine_line

_ID = re.compile(r"(?P<layer>.*)/(?P<input>\d+(?:x\d+)+)/(?P<rest>f\d+-.*)", re.DOTALL)
_LONGEST_NAME = 120
_MOST_REMEDIES = 3  # of one case

_Names = Mapping[str, str]
_Finding = tuple[CaseDiagnosis, LossFinding]


def diagnosis_screen(
    diagnosis: Diagnosis, folder: Path, page: Path | None = None, lines: int = SCREEN_LINES
) -> Document:
    """Returns what fits one screen. Its commands call the run `folder`, and `page` is its page."""
    findings = ranked_findings(diagnosis.cases)
    cases = list({case.id: case for case, _ in findings}.values())
    names = _short_names([case.id for case in cases])
    title = f"Diagnosis {diagnosis.name}".strip()
    machine = machine_line(diagnosis.environment)
    opening = [
        Paragraph(elide(f"{title} on {machine}" if machine else title, 2 * _LONGEST_NAME)),
        Paragraph(_verdict(findings, names), Role.STRONG),
        *([Paragraph(SIMULATED, Role.WARNING)] if diagnosis.simulated else []),
    ]
    causes = [_cause(case, finding, names) for case, finding in findings]
    remarks = [
        *diagnosis_warnings(diagnosis),
        *(Paragraph(note, Role.MUTED) for note in (*diagnosis.notes, diagnosis_scope(diagnosis))),
    ]
    parts = [
        Lines(opening),
        elastic_list(Bullets(causes), "finding", least=3),
        _remedies(cases, names),
        *_answers(diagnosis.contrasts, cases),
        elastic_list(Lines(remarks), "note", least=2),
        *closing(_next_steps(cases, folder, page)),
    ]
    return fit(parts, lines)


def _short_names(ids: Sequence[str]) -> _Names:
    """Names each case by its layer, input and algorithm, and whatever else tells it apart."""
    names = {each: elide(each, _LONGEST_NAME) for each in ids}
    parsed = (match for each in ids if (match := _ID.fullmatch(each)))
    for start, matches in partition(parsed, lambda match: match.group("layer", "input")).items():
        parts = {match.string: match["rest"].split("/") for match in matches}
        shared = set.intersection(*map(set, parts.values()))
        for case_id, own in parts.items():
            # In an id, the algorithm comes just before the workspace limit.
            limits = (place for place, part in enumerate(own) if part.startswith("ws="))
            algorithm = own[next(limits, 0) - 1]
            telling = (part for part in own if part == algorithm or part not in shared)
            names[case_id] = elide(" ".join((*start, *telling)), _LONGEST_NAME)
    return names


def _verdict(findings: Sequence[_Finding], names: _Names) -> str:
    if not findings:
        return "No case was diagnosed."
    case, finding = findings[0]
    if finding.cause is LossCause.GPU_BOUND:
        return "The GPU stays busy: no case has idle time worth removing."
    if finding.cause is LossCause.INCONCLUSIVE:
        return "The diagnosis is inconclusive: it found no cause of idle time."
    return f"The largest cause of lost time is {CAUSE_NAMES[finding.cause]}, in {names[case.id]}."


def _cause(case: CaseDiagnosis, finding: LossFinding, names: _Names) -> Paragraph:
    cost = ""
    if finding.lost_ns is not None:
        whole = f" of {format_ns(case.iteration.mean_ns)}" if case.iteration else ""
        cost = f", which costs {format_ns(finding.lost_ns)} in an iteration{whole}"
    sentences = (
        f"{names[case.id]} {STATES[finding.cause]}{cost}.",
        finding.evidence,
        *(f"Try next: {step}" for step in case.next_steps),
    )
    return Paragraph(" ".join(sentences), CAUSE_ROLES.get(finding.cause, Role.PLAIN))


def _remedies(cases: Sequence[CaseDiagnosis], names: _Names) -> Elastic:
    """Returns a table of each case's best remedies. The case with the largest cause fills first."""
    turns = [place for place, case in enumerate(cases) for _ in case.remedies[:_MOST_REMEDIES]]
    total = sum(len(case.remedies) for case in cases)

    def show(count: int) -> Document:
        if count == 0:
            return []
        scale = fine_scale(cases[turns[0]])
        rows: list[Row] = []
        for place, most in Counter(turns[:count]).items():
            case = cases[place]
            usual = f": {format_ns(case.iteration.mean_ns)} an iteration" if case.iteration else ""
            rows.append(Band(names[case.id] + usual))
            rows += (
                [Cell(text) for text in (each.action, *effect_figures(each.gain, scale))]
                for each in case.remedies[:most]
            )
        title = "remedy" if count == total else f"remedy ({count} of {total:,}; see --full)"
        columns = [Column(title, figures=False), Column(f"gain {scale.unit}"), Column("95%")]
        return [Table("", columns, rows)]

    return Elastic(show, len(turns), least=_MOST_REMEDIES)


def _answers(contrasts: Sequence[AlgorithmContrast], cases: Sequence[CaseDiagnosis]) -> list[Part]:
    """Returns the answers about the pair of algorithms that has the largest cause."""
    if not contrasts:
        return []
    places = {case.id: place for place, case in enumerate(cases)}
    first = min(contrasts, key=lambda each: min(places.get(case, len(cases)) for case in each.ids))
    total = sum(len(each.answers) for each in contrasts)

    def show(count: int) -> Document:
        items = [Paragraph(f"{each.question} {each.answer}") for each in first.answers[:count]]
        if count < total:
            items.append(Paragraph(more(total - count, "answer"), Role.MUTED))
        title = [Paragraph(f"{first.title}:", Role.STRONG)] if count else []
        return [Lines([*title, *items])]

    return [Elastic(show, len(first.answers), least=len(first.answers))]


def _next_steps(cases: Sequence[CaseDiagnosis], folder: Path, page: Path | None) -> list[NextStep]:
    steps = [NextStep("Experiments", command("report", folder, "--full"))]
    if cases and cases[0].profile_command:
        # No case idles here, so a profiler may have made the gaps that the user saw.
        line = profile_command(cases[0].id, str(folder / SUMMARY), command())
        steps.append(NextStep("Under nsys", line))
    return [*steps, NextStep("Charts", str(page))] if page else steps
