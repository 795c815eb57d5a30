"""A run's tables, put in order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench.analysis.choice import choose
from bench.analysis.cliffs import Cliff, cliffs
from bench.analysis.crossover import crossovers
from bench.analysis.groups import Group, group_cases, ladders
from bench.analysis.network.totals import networks
from bench.model.summary import Summary
from bench.render.document import Block, Bullets, Document, Heading, Paragraph, Table
from bench.render.terminal import print_document
from bench.units import format_shape
from bench.views.names import filter_name, setting_name, shape_names, with_padding
from bench.views.sweep.cliffs import cliff_tables, marked_shapes
from bench.views.sweep.contrasts import contrast_section
from bench.views.sweep.gaps import crossover_table, idle_table
from bench.views.sweep.glance import glance
from bench.views.sweep.kernels import kernel_changes, trace_tables
from bench.views.sweep.network import network_sections
from bench.views.sweep.overview import overview_table
from bench.views.sweep.preamble import key, preamble
from bench.views.sweep.remarks import Remarks
from bench.views.sweep.times import Choices, limits_table, time_table
from bench.views.sweep.verdict import comparisons, verdict

MOST_CASES_IN_A_FOLDED_RUNG = 4


def print_sweep(summary: Summary, folder: Path | None = None) -> None:
    """Prints the run's tables to stdout, with a text timeline if given its raw data's folder."""
    print_document(sweep_document(summary, glance(summary, folder) if folder else ()))


def sweep_document(summary: Summary, picture: Document = ()) -> Document:
    """Warnings, a section for each layer, the picture, the notes, the overview and the totals."""
    all_ladders = ladders(group_cases(summary.cases))
    choices = {group: choose(group) for ladder in all_ladders for group in ladder}
    shapes = {group: name for ladder in all_ladders for group, name in shape_names(ladder).items()}
    remarks = Remarks(summary)

    blocks = preamble(summary)
    if _any_timed(list(choices)):
        blocks.append(key(summary))
    all_cliffs: list[Cliff] = []
    for ladder in all_ladders:
        found = cliffs(ladder)
        all_cliffs += found
        if _folds(ladder):
            blocks += _folded_section(ladder, choices, shapes, remarks)
            blocks += cliff_tables(found, shapes)
            continue
        for group in ladder:
            blocks += _group_section(group, choices, remarks)
        if across := [*_crossover(ladder, shapes), *cliff_tables(found, shapes)]:
            blocks += [ladder_heading(ladder), *across]
    blocks += contrast_section(list(choices), shapes)
    blocks += picture
    if notes := remarks.on_run():
        blocks += [Heading("Notes"), Bullets(notes)]
    if len(choices) > 1:
        marked = marked_shapes(all_cliffs, shapes)
        blocks += [Heading("Overview"), overview_table(choices, marked)]
    blocks += network_sections(networks(choices))
    return list(map(_marked_simulated, blocks)) if summary.simulated else blocks


def _folds(ladder: Sequence[Group]) -> bool:
    """Whether the rungs are small enough to read better in one table than in a section each."""
    return len(ladder) > 1 and all(
        len(rung.limits) == 1 and len(rung.entries) <= MOST_CASES_IN_A_FOLDED_RUNG
        for rung in ladder
    )


def _group_section(group: Group, choices: Choices, remarks: Remarks) -> list[Block]:
    choice = choices[group]
    blocks: list[Block] = [Heading(f"{group.layer}: {_work(group)}; {setting_name(group.setting)}")]
    if _any_timed([group]):
        if len(group.limits) > 1:
            blocks.append(limits_table(group, choice))
        blocks += [time_table({group: ""}, choices), idle_table({group: ""})]
        blocks += trace_tables({group: ""})
    compared = map(Paragraph, comparisons(group, choice))
    if asides := [*remarks.on_group(group), *kernel_changes(group), *compared]:
        blocks.append(Bullets(asides))
    return [*blocks, verdict(group, choice)]


def _folded_section(
    ladder: Sequence[Group], choices: Choices, shapes: Mapping[Group, str], remarks: Remarks
) -> list[Block]:
    blocks: list[Block] = [ladder_heading(ladder)]
    if _any_timed(ladder):
        bands = {rung: _work(rung) for rung in ladder}
        blocks += [time_table(bands, choices), idle_table(bands), *trace_tables(bands)]
        blocks += _crossover(ladder, shapes)

    places: dict[Paragraph, list[str]] = {}
    for rung in ladder:
        for aside in (*remarks.on_group(rung), *map(Paragraph, comparisons(rung, choices[rung]))):
            places.setdefault(aside, []).append(shapes[rung])
    asides = [
        _about("Every shape" if len(names) == len(ladder) else ", ".join(names), aside)
        for aside, names in places.items()
    ]
    if asides:
        blocks.append(Bullets(asides))
    return [*blocks, Bullets([_about(shapes[r], verdict(r, choices[r])) for r in ladder])]


def _crossover(ladder: Sequence[Group], shapes: Mapping[Group, str]) -> list[Block]:
    found = crossovers(ladder)
    return [crossover_table(found, shapes)] if found else []


def ladder_heading(ladder: Sequence[Group]) -> Heading:
    """Names a layer that has several shapes, and its setting."""
    first = ladder[0]
    return Heading(f"{first.layer}: {len(ladder)} shapes; {setting_name(first.setting)}")


def _work(group: Group) -> str:
    geometry = group.geometry
    return with_padding(f"{format_shape(geometry.input)}, {filter_name(geometry)}", group)


def _any_timed(groups: Sequence[Group]) -> bool:
    return any(entry.record.repeats for group in groups for entry in group.entries)


def _about(subject: str, paragraph: Paragraph) -> Paragraph:
    return replace(paragraph, text=f"{subject}: {paragraph.text}")


def _marked_simulated(block: Block) -> Block:
    """Tables get copied out one at a time, so each has to say it."""
    return replace(block, title=f"{block.title} (SIMULATED)") if isinstance(block, Table) else block
