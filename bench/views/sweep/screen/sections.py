"""Puts the sections of a sweep's screen in order. They share its lines through `fit`."""

from bench.analysis.sweep import SweepResult
from bench.render.document import Document
from bench.render.screen import fit
from bench.views.sweep.energy import energy_section
from bench.views.sweep.observed import observed_section
from bench.views.sweep.screen.answer import answer, other_totals, title
from bench.views.sweep.screen.cautions import cautions
from bench.views.sweep.screen.layers import algorithm_tables, layers_table
from bench.views.sweep.screen.next_steps import StoredRun, next_steps
from bench.views.sweep.screen.orin_question import orin_section
from bench.views.sweep.screen.pytorch import pytorch_section


def sweep_screen(result: SweepResult, run: StoredRun) -> Document:
    """Returns the answer, the evidence that fits beside it, any warnings, and what to do next."""
    return fit(
        [
            title(result),
            *run.boards,
            *answer(result),
            *energy_section(result),
            *pytorch_section(result),
            *observed_section(result),
            *orin_section(result),
            *other_totals(result),
            *layers_table(result),
            *algorithm_tables(result),
            *cautions(result),
            next_steps(result, run),
        ]
    )
