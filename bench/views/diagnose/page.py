"""Builds the page of `bench diagnose`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.analysis.diagnosis.conclude import profile_command
from bench.errors import InputError
from bench.model.diagnosis import CaseDiagnosis, Diagnosis, ExperimentResult, LossCause
from bench.model.summary import CaseRecord
from bench.render.document import Command
from bench.render.html import Frame, render_page
from bench.store.reader import read_summary
from bench.units import format_ns
from bench.views.diagnose.document import (
    CAUSE_NAMES,
    conclusions,
    diagnosis_facts,
    diagnosis_warnings,
    experiment_table,
)
from bench.views.names import PLAIN_RERUN, environment_lines
from bench.views.picture.page_data import PAIR_SCRIPTS, read_profiles

_TEMPLATE = "views/diagnose/page.html"
_SCRIPTS = (*PAIR_SCRIPTS, "views/diagnose/page.js")
_NO_SUMMARY = (
    "Timelines and launch series are missing: they need the whole run folder, and "
    "diagnosis.json does not hold them."
)


def diagnosis_page(
    diagnosis: Diagnosis, folder: Path, *, rerun: str = PLAIN_RERUN, strict: bool = False
) -> bytes:
    """Returns a page with the conclusions, then the timelines and experiments behind them.

    `rerun` is the command line that sweeps the run again, to which the page adds a case.
    """
    ids = [case.id for case in diagnosis.cases]
    names = _short_names(ids)
    records = _records(folder, diagnosis)
    profiles = read_profiles(folder, records, strict=strict)
    drawn = {record.id: each for record, each in zip(records, profiles.cases, strict=True)}
    pair = diagnosis.contrasts[0].ids if diagnosis.contrasts else ids[:2]
    title = f"Diagnosis {diagnosis.name}".strip()
    return render_page(
        Frame(_TEMPLATE, title, diagnosis_facts(diagnosis), diagnosis.simulated, _SCRIPTS),
        {
            "cases": [_charted(case, names[case.id]) for case in diagnosis.cases],
            "profiles": [drawn.get(each) for each in ids],
            "pair": [ids.index(each) for each in pair if each in ids],
            **profiles.shared,
        },
        warnings=diagnosis_warnings(diagnosis),
        missing=_NO_SUMMARY if ids and not records else profiles.missing,
        cases=[_shown(case, names[case.id], rerun) for case in diagnosis.cases],
        contrasts=diagnosis.contrasts,
        environment=environment_lines(diagnosis.environment),
    )


def _records(folder: Path, diagnosis: Diagnosis) -> list[CaseRecord]:
    """Returns the diagnosed cases' rows, or none if the folder has no summary of this run."""
    try:
        summary = read_summary(folder)
    except InputError:
        return []
    ids = {case.id for case in diagnosis.cases} if summary.started == diagnosis.started else set()
    return [record for record in summary.cases if record.id in ids]


def _short_names(ids: Sequence[str]) -> dict[str, str]:
    """Names each case by its layer, and the parts of its id that not all cases share."""
    parts = {each: each.split("/") for each in ids}
    shared = set.intersection(*map(set, parts.values())) if len(parts) > 1 else set()
    return {
        each: " ".join((layer, *(part for part in rest if part not in shared)))
        for each, (layer, *rest) in parts.items()
    }


def _shown(case: CaseDiagnosis, name: str, rerun: str) -> dict[str, Any]:
    causes = ", ".join(CAUSE_NAMES[cause] for cause in case.causes)
    # The document's command names a summary.json in the current folder, so `rerun` replaces that.
    profile = Command(profile_command(case.id).replace(PLAIN_RERUN, rerun, 1))
    blocks = [profile if isinstance(each, Command) else each for each in conclusions(case, Path())]
    return {
        "id": case.id,
        "name": name,
        "causes": causes[:1].upper() + causes[1:],
        "iteration": case.iteration and format_ns(case.iteration.mean_ns),
        "conclusions": blocks,
        "experiments": experiment_table(case) if case.experiments else None,
    }


def _charted(case: CaseDiagnosis, name: str) -> dict[str, Any]:
    return {
        "id": case.id,
        "name": name,
        "idles": LossCause.GPU_BOUND not in case.causes,
        "iteration": case.iteration and case.iteration.mean_ns,
        "effects": [effect for each in case.experiments if (effect := _effect(each))],
    }


def _effect(experiment: ExperimentResult) -> dict[str, Any] | None:
    if experiment.effect is None or not experiment.measures_change:
        return None
    return {
        "changed": experiment.changed,
        "mean": experiment.effect.mean_ns,
        "interval": experiment.effect.interval_ns,
    }
