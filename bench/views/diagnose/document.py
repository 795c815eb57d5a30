"""Shows a diagnosis whole: its causes, remedies and answers, and then the experiments."""

from pathlib import Path

from bench.analysis.diagnosis.conclude import profile_command, ranked_findings
from bench.model.candidate import Api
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
from bench.store.reader import DIAGNOSIS, DIAGNOSIS_MARKDOWN
from bench.store.writer import encode_diagnosis
from bench.units import format_ns
from bench.views.names import SIMULATED, machine_line, scope

CAUSE_ROLES = {LossCause.GPU_BOUND: Role.GOOD, LossCause.INCONCLUSIVE: Role.WARNING}
CAUSE_NAMES = {
    LossCause.HOST_BOUND: "a slow host",
    LossCause.DEVICE_GAPS: "gaps between queued kernels",
    LossCause.OTHER_CONTEXT: "another context on the GPU",
    LossCause.BLOCKING_CALL: "a call that blocks",
    LossCause.CLOCK_RAMP: "a lowered GPU clock",
    LossCause.GPU_BOUND: "the GPU stays busy",
    LossCause.INCONCLUSIVE: "inconclusive",
}
_UNFINISHED = "this diagnosis is unfinished, so its conclusions rest on fewer rounds."
_PROFILER = (
    "If a profiler shows idle time here, the profiler may be the cause. To see this case under it:"
)


def diagnosis_files(diagnosis: Diagnosis) -> dict[str, bytes]:
    """Returns the content of each file that a diagnosis adds to its run folder, by name.

    The commands in them are meant to be run inside that folder.
    """
    markdown = render_markdown(diagnosis_document(diagnosis, Path()))
    return {DIAGNOSIS: encode_diagnosis(diagnosis), DIAGNOSIS_MARKDOWN: markdown.encode()}


def diagnosis_document(diagnosis: Diagnosis, folder: Path, program: str = "bench") -> list[Block]:
    """Returns the whole diagnosis. Its commands call the run `folder`, and bench `program`."""
    mark = " (simulated)" if diagnosis.simulated else ""
    cases = list({case.id: case for case, _ in ranked_findings(diagnosis.cases)}.values())
    blocks = [*_preamble(diagnosis), Heading(f"Causes and remedies{mark}")]
    for case in cases:
        blocks += [Heading(case.id, level=3), *conclusions(case, folder, program)]
    for contrast in diagnosis.contrasts:
        blocks.append(Heading(f"{contrast.title}{mark}"))
        for each in contrast.answers:
            blocks += [Paragraph(each.question, Role.STRONG), Paragraph(each.answer)]
    if tried := [case for case in cases if case.experiments]:
        blocks += [Heading(f"Experiments{mark}"), *map(experiment_table, tried)]
    return blocks


def diagnosis_facts(diagnosis: Diagnosis) -> list[str]:
    """Returns lines on the machine, the date, and what was and was not measured."""
    started = diagnosis.started and f"Started {diagnosis.started}."
    facts = [
        machine_line(diagnosis.environment),
        started,
        diagnosis_scope(diagnosis),
        *diagnosis.notes,
    ]
    return list(filter(None, facts))


def diagnosis_scope(diagnosis: Diagnosis) -> str:
    """Says which APIs a diagnosis covers. Only its cases' ids tell that."""
    ids = (case.id.split("/") for case in diagnosis.cases)
    return scope({Api.GRAPH if "api=graph" in parts else Api.LEGACY for parts in ids})


def diagnosis_warnings(diagnosis: Diagnosis) -> list[Paragraph]:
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
    scale = fine_scale(case)
    usual = (
        f"A usual free-running iteration takes {' '.join(effect_figures(case.iteration, scale))}"
    )
    return Table(
        case.id,
        [
            Column("experiment", figures=False),
            Column(f"effect {scale.unit}"),
            Column("95%"),
            Column("what follows", figures=False),
        ],
        [_experiment_row(each, scale) for each in case.experiments],
        caption=f"{usual} {scale.unit}. Effects are per iteration, and intervals across rounds.",
    )


def _experiment_row(experiment: ExperimentResult, scale: TimeScale) -> list[Cell]:
    rulings = [f"This points to {CAUSE_NAMES[cause]}." for cause in experiment.rules_in]
    rulings += [f"This rules out {CAUSE_NAMES[cause]}." for cause in experiment.rules_out]
    role = Role.STRONG if experiment.rules_in else Role.PLAIN if experiment.ran else Role.MUTED
    texts = (
        experiment.changed,
        *effect_figures(experiment.shown_effect, scale),
        " ".join((experiment.conclusion, *rulings)),
    )
    return [Cell(text, role) for text in texts]


def conclusions(case: CaseDiagnosis, folder: Path, program: str = "bench") -> list[Block]:
    """Returns a case's causes with their evidence, and then its remedies."""
    findings = []
    for each in case.findings:
        cost = "" if each.lost_ns is None else f", {format_ns(each.lost_ns)} per iteration"
        role = CAUSE_ROLES.get(each.cause, Role.STRONG)
        name = CAUSE_NAMES[each.cause]
        findings.append(Paragraph(f"{name[0].upper()}{name[1:]}{cost}: {each.evidence}", role))
    next_steps = [Paragraph(f"Try next: {step}") for step in case.next_steps]
    blocks: list[Block] = [Bullets([*findings, *next_steps])]
    if case.remedies:
        scale = fine_scale(case)
        columns = [Column("remedy", figures=False), Column(f"gain {scale.unit}"), Column("95%")]
        rows = [
            [Cell(text) for text in (each.action, *effect_figures(each.gain, scale))]
            for each in case.remedies
        ]
        usual = scale.format(case.iteration.mean_ns if case.iteration else None)
        blocks.append(Table(f"What shortens its iteration of {usual} {scale.unit}", columns, rows))
    if case.profile_command:
        line = profile_command(case.id, str(folder / SUMMARY), program)
        blocks += [Paragraph(_PROFILER), Command(line)]
    return blocks


def fine_scale(case: CaseDiagnosis) -> TimeScale:
    """Returns a unit that is fine enough to show a tenth of the case's iteration."""
    return time_scale([case.iteration.mean_ns / 10 if case.iteration else None])


def effect_figures(effect: Effect | None, scale: TimeScale) -> tuple[str, str]:
    """Returns an effect's mean and its margin, as the cells of a table."""
    if effect is None or effect.margin_ns is None:
        return scale.format(effect.mean_ns if effect else None), MISSING
    return scale.format(effect.mean_ns), f"±{scale.format(effect.margin_ns)}"
