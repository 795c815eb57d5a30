"""The page of a run folder, which holds a sweep or a diagnosis."""

from pathlib import Path

from bench.errors import InputError
from bench.model.diagnosis import Diagnosis
from bench.model.launches import COLUMNS
from bench.model.summary import Summary
from bench.store.archive import read_case_timeline, read_columns
from bench.store.reader import read_summary

RUN_PAGE = "report.html"


def run_page(folder: Path, run: Summary | Diagnosis) -> bytes:
    """Builds the page, with the raw data in that folder."""
    if isinstance(run, Diagnosis):
        from bench.views.diagnose.page import diagnosis_page

        return diagnosis_page(run, folder)
    from bench.views.sweep.page.page import sweep_page

    return sweep_page(run, folder)


def first_damage(folder: Path, run: Summary | Diagnosis) -> str | None:
    """Describes the first file that the page is drawn from and that cannot be read."""
    try:
        for record in (read_summary(folder) if isinstance(run, Diagnosis) else run).cases:
            for repeat in range(len(record.repeats)):
                read_columns(folder, record, repeat, COLUMNS)
            if record.trace:
                read_case_timeline(folder, record.id)
    except InputError as error:
        return str(error)
    return None
