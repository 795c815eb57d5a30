"""Shows a diagnosis as a document: the experiments, then the causes, remedies and answers."""

from pathlib import Path

from bench.analysis.diagnosis.conclude import profile_command
from bench.model.diagnosis import CaseDiagnosis, Diagnosis, Effect, ExperimentResult, LossCause
from bench.model.summary import SUMMARY
from bench.render.document import (
    Block,
    Bullets,
    Cell,
    Column,
    Command,
    Heading,
    Paragraph,
    Role,
    Table,
)
from bench.render.markdown import render_markdown
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.render.terminal import print_document
from bench.store.reader import DIAGNOSIS, DIAGNOSIS_MARKDOWN
from bench.store.writer import encode_diagnosis
from bench.units import format_ns
from bench.views.names import SCOPE, SIMULATED, machine_line

_ROLES = {LossCause.GPU_BOUND: Role.GOOD, LossCause.INCONCLUSIVE: Role.WARNING}
_UNFINISHED = "this diagnosis is unfinished, so its conclusions rest on fewer rounds."
_PROFILER = (
    "If a profiler shows idle time here, the profiler may be the cause. To see this very case "
    "under it:"
)


def print_diagnosis(diagnosis: Diagnosis, folder: Path) -> None:
    """Prints a diagnosis. The commands that it suggests call the run `folder`."""
    print_document(diagnosis_document(diagnosis, folder))


def diagnosis_files(diagnosis: Diagnosis) -> dict[str, bytes]:
    """Returns the content of each file that a diagnosis adds to its run folder, by name.

    The commands in them are meant to be run inside that folder.
    """
    markdown = render_markdown(diagnosis_document(diagnosis, Path()))
    return {DIAGNOSIS: encode_diagnosis(diagnosis), DIAGNOSIS_MARKDOWN: markdown.encode()}


def diagnosis_document(diagnosis: Diagnosis, folder: Path) -> list[Block]:
    """Returns the document. What to act on comes last, where a terminal leaves it in view."""
    mark = " (simulated)" if diagnosis.simulated else ""
    blocks = _preamble(diagnosis)
    if tried := [case for case in diagnosis.cases if case.experiments]:
        blocks += [Heading(f"Experiments{mark}"), *map(experiment_table, tried)]
    blocks.append(Heading(f"Causes and remedies{mark}"))
    for case in diagnosis.cases:
        blocks += [Heading(case.id, level=3), *conclusions(case, folder)]
    for contrast in diagnosis.contrasts:
        blocks.append(Heading(f"{contrast.title}{mark}"))
        for each in contrast.answers:
            blocks += [Paragraph(each.question, Role.STRONG), Paragraph(each.answer)]
    return blocks


def diagnosis_facts(diagnosis: Diagnosis) -> list[str]:
    """Returns lines on the machine, the date, and what was and was not measured."""
    started = diagnosis.started and f"Started {diagnosis.started}."
    facts = [machine_line(diagnosis.environment), started, SCOPE, *diagnosis.notes]
    return list(filter(None, facts))


def diagnosis_warnings(diagnosis: Diagnosis) -> list[Block]:
    """Returns a paragraph on each thing that makes the diagnosis less trustworthy."""
    warnings = diagnosis.warnings if diagnosis.complete else [_UNFINISHED, *diagnosis.warnings]
    return [Paragraph(f"Warning: {warning}", Role.WARNING) for warning in warnings]


def _preamble(diagnosis: Diagnosis) -> list[Block]:
    return [
        Heading(f"Diagnosis {diagnosis.name}".strip(), level=1),
        Bullets([Paragraph(fact) for fact in diagnosis_facts(diagnosis)]),
        *([Paragraph(SIMULATED, Role.WARNING)] if diagnosis.simulated else []),
        *diagnosis_warnings(diagnosis),
    ]


def experiment_table(case: CaseDiagnosis) -> Table:
    """Returns a table of what each experiment changed, its effect, and what follows."""
    scale = _scale(case)
    usual = f"A usual free-running iteration takes {' '.join(_figures(case.iteration, scale))}"
    return Table(
        case.id,
        [
            Column("change", figures=False),
            Column(f"effect {scale.unit}"),
            Column("95%"),
            Column("what follows", figures=False),
        ],
        [_experiment_row(each, scale) for each in case.experiments],
        caption=f"{usual} {scale.unit}. Effects are per iteration, and intervals across processes.",
    )


def _experiment_row(experiment: ExperimentResult, scale: TimeScale) -> list[Cell]:
    rulings = [f"Rules in {cause.value}." for cause in experiment.rules_in]
    rulings += [f"Rules out {cause.value}." for cause in experiment.rules_out]
    role = Role.STRONG if experiment.rules_in else Role.PLAIN if experiment.ran else Role.MUTED
    texts = (
        experiment.changed,
        *_figures(experiment.effect, scale),
        " ".join((experiment.conclusion, *rulings)),
    )
    return [Cell(text, role) for text in texts]


def conclusions(case: CaseDiagnosis, folder: Path) -> list[Block]:
    """Returns a case's causes with their evidence, and then its remedies."""
    findings = []
    for each in case.findings:
        cost = "" if each.lost_ns is None else f", {format_ns(each.lost_ns)} per iteration"
        role = _ROLES.get(each.cause, Role.STRONG)
        findings.append(Paragraph(f"{each.cause.value}{cost}: {each.evidence}", role))
    next_steps = [Paragraph(f"Try next: {step}") for step in case.next_steps]
    blocks: list[Block] = [Bullets([*findings, *next_steps])]
    if case.remedies:
        scale = _scale(case)
        columns = [Column("remedy", figures=False), Column(f"gain {scale.unit}"), Column("95%")]
        rows = [
            [Cell(text) for text in (each.action, *_figures(each.gain, scale))]
            for each in case.remedies
        ]
        usual = scale.format(case.iteration.mean_ns if case.iteration else None)
        blocks.append(Table(f"What shortens its iteration of {usual} {scale.unit}", columns, rows))
    if case.profile_command:
        blocks += [Paragraph(_PROFILER), Command(profile_command(case.id, str(folder / SUMMARY)))]
    return blocks


def _scale(case: CaseDiagnosis) -> TimeScale:
    """Returns a unit that is fine enough to show a tenth of the case's iteration."""
    return time_scale([case.iteration.mean_ns / 10 if case.iteration else None])


def _figures(effect: Effect | None, scale: TimeScale) -> tuple[str, str]:
    if effect is None or effect.margin_ns is None:
        return scale.format(effect.mean_ns if effect else None), MISSING
    return scale.format(effect.mean_ns), f"±{scale.format(effect.margin_ns)}"
