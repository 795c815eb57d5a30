"""The files that a run folder holds for people."""

from bench.model.summary import Summary
from bench.render.markdown import render_markdown
from bench.render.spreadsheet import render_csv
from bench.store.reader import SUMMARY_CSV, SUMMARY_MARKDOWN
from bench.views.sweep.document import sweep_document
from bench.views.sweep.rows import case_rows


def render_files(summary: Summary) -> dict[str, bytes]:
    """Contents by file name."""
    return {
        SUMMARY_MARKDOWN: render_markdown(sweep_document(summary)).encode(),
        SUMMARY_CSV: render_csv(case_rows(summary)).encode(),
    }
