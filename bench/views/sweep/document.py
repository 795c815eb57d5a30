"""Puts a sweep's tables in order, for the terminal and for the files in its run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench.analysis.groups import Group
from bench.analysis.ladders import Ladder
from bench.analysis.sweep import SweepResult
from bench.render.document import Block, Bullets, Document, Heading, Paragraph, Table
from bench.render.markdown import render_markdown
from bench.render.screen import whole
from bench.render.spreadsheet import render_csv
from bench.store.reader import SUMMARY_CSV, SUMMARY_MARKDOWN
from bench.units import format_shape
from bench.views.names import filter_name, setting_name, shape_names, with_padding
from bench.views.sweep.contrasts import contrast_section
from bench.views.sweep.energy import energy_report
from bench.views.sweep.engines import engine_tables
from bench.views.sweep.idle import glance, idle_table
from bench.views.sweep.kernels import kernel_changes, trace_tables
from bench.views.sweep.ladders import (
    cliff_tables,
    crossover_tables,
    ladder_heading,
)
from bench.views.sweep.network import network_sections
from bench.views.sweep.observed import observed_section, observed_tables
from bench.views.sweep.overview import overview_table
from bench.views.sweep.preamble import key, preamble
from bench.views.sweep.remarks import Remarks
from bench.views.sweep.roofline import roofline_section
from bench.views.sweep.rows import case_rows
from bench.views.sweep.screen.answer import answer
from bench.views.sweep.screen.orin_question import orin_section
from bench.views.sweep.screen.pytorch import pytorch_section
from bench.views.sweep.times import limits_table, time_table
from bench.views.sweep.verdict import comparisons, verdict

MOST_CASES_IN_A_FOLDED_RUNG = 4


def full_document(result: SweepResult, folder: Path | None = None) -> Document:
    """Returns all of the run's tables, with a text timeline if given its raw data's folder."""
    return sweep_document(result, glance(result, folder) if folder else ())


def render_files(result: SweepResult) -> dict[str, bytes]:
    """Returns the contents of summary.md and summary.csv, by file name."""
    return {
        SUMMARY_MARKDOWN: render_markdown(sweep_document(result)).encode(),
        SUMMARY_CSV: render_csv(case_rows(result)).encode(),
    }


def sweep_document(result: SweepResult, picture: Document = ()) -> Document:
    """Returns the warnings, the answer, each layer, the picture, notes, overview and totals."""
    summary, shapes = result.summary, shape_names(result)
    remarks = Remarks(summary)

    blocks = preamble(summary)
    if len(result.groups) > 1:
        blocks += whole([*answer(result, most_formats=None), *orin_section(result)])
    blocks += whole(pytorch_section(result))
    blocks += observed_section(result)
    if _any_timed(result.groups):
        blocks.append(key(summary))
    for ladder in result.ladders:
        if _folds(ladder):
            blocks += _folded_section(ladder, result, shapes, remarks)
            blocks += cliff_tables(ladder, shapes)
            continue
        for group in ladder.rungs:
            blocks += _group_section(group, result, remarks)
        if across := [*crossover_tables(ladder, shapes), *cliff_tables(ladder, shapes)]:
            blocks += [ladder_heading(ladder), *across]
    blocks += contrast_section(result.contrasts, shapes)
    blocks += picture
    if notes := remarks.on_run():
        blocks += [Heading("Notes"), Bullets(notes)]
    if len(result.groups) > 1:
        blocks += [Heading("Overview"), overview_table(result, shapes)]
    blocks += observed_tables(result, shapes)
    blocks += roofline_section(result, shapes)
    blocks += network_sections(result.networks)
    blocks += energy_report(result, shapes)
    return list(map(_marked_simulated, blocks)) if summary.simulated else blocks


def _folds(ladder: Ladder) -> bool:
    """Returns whether the rungs are small enough to read better in one table than apart."""
    return len(ladder.rungs) > 1 and all(
        len(rung.limits) == 1 and len(rung.entries) <= MOST_CASES_IN_A_FOLDED_RUNG
        for rung in ladder.rungs
    )


def _group_section(group: Group, result: SweepResult, remarks: Remarks) -> list[Block]:
    choice = result.choices[group]
    blocks: list[Block] = [Heading(f"{group.layer}: {_work(group)}; {setting_name(group.setting)}")]
    if _any_timed([group]):
        if len(group.limits) > 1:
            blocks.append(limits_table(group, choice))
        blocks += [time_table({group: ""}, result), idle_table({group: ""})]
        blocks += [*engine_tables({group: ""}), *trace_tables({group: ""})]
    compared = map(Paragraph, comparisons(group, choice))
    if asides := [*remarks.on_group(group), *kernel_changes(group), *compared]:
        blocks.append(Bullets(asides))
    return [*blocks, verdict(group, choice)]


def _folded_section(
    ladder: Ladder, result: SweepResult, shapes: Mapping[Group, str], remarks: Remarks
) -> list[Block]:
    choices = result.choices
    blocks: list[Block] = [ladder_heading(ladder)]
    if _any_timed(ladder.rungs):
        bands = {rung: _work(rung) for rung in ladder.rungs}
        blocks += [time_table(bands, result), idle_table(bands)]
        blocks += [*engine_tables(bands), *trace_tables(bands)]
        blocks += crossover_tables(ladder, shapes)

    places: dict[Paragraph, list[str]] = {}
    for rung in ladder.rungs:
        for aside in (*remarks.on_group(rung), *map(Paragraph, comparisons(rung, choices[rung]))):
            places.setdefault(aside, []).append(shapes[rung])
    asides = [
        _about("Every shape" if len(names) == len(ladder.rungs) else ", ".join(names), aside)
        for aside, names in places.items()
    ]
    if asides:
        blocks.append(Bullets(asides))
    return [*blocks, Bullets([_about(shapes[r], verdict(r, choices[r])) for r in ladder.rungs])]


def _work(group: Group) -> str:
    geometry = group.geometry
    return with_padding(f"{format_shape(geometry.input)}, {filter_name(geometry)}", group)


def _any_timed(groups: Sequence[Group]) -> bool:
    return any(entry.record.repeats for group in groups for entry in group.entries)


def _about(subject: str, paragraph: Paragraph) -> Paragraph:
    return replace(paragraph, text=f"{subject}: {paragraph.text}")


def _marked_simulated(block: Block) -> Block:
    """Marks a table as simulated. Tables get copied out one at a time, so each has to say it."""
    return replace(block, title=f"{block.title} (SIMULATED)") if isinstance(block, Table) else block
