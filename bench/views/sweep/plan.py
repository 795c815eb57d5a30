"""Shows what a sweep would run, for `--dry-run`."""

from collections.abc import Sequence
from itertools import islice
from math import prod

from bench.analysis.groups import Group, group_cases, partition
from bench.model.axes import SWITCHES, spell_switch
from bench.model.case import Case
from bench.model.refusals import refusal
from bench.model.summary import CaseRecord
from bench.render.document import (
    Block,
    Cell,
    Column,
    Document,
    Heading,
    Lines,
    Paragraph,
    Role,
    Table,
    text_columns,
)
from bench.render.screen import Elastic, fit, more
from bench.render.terminal import print_document
from bench.text import counted, elide, listed, printable
from bench.units import format_needed_bytes, format_ns, format_shape
from bench.views.names import filter_name, padding_name, setting_name

_COLUMNS = (
    *text_columns("layer", "input", "filters", "output"),
    Column("tensors"),
    Column("cases"),
)
_MOST_REFUSALS = 3
_LONGEST_LIST = 400  # characters of settings or algorithms, unless the plan is shown in full
_TITLES = {"env": "Environment", "cudnn": "cuDNN", "api": "API"}
_DEFAULTS = {switch.name: spell_switch(switch.default) for switch in SWITCHES}


def print_plan(
    name: str,
    records: Sequence[CaseRecord],
    likely_ns: float,
    most_ns: float,
    refusals: Sequence[str] = (),
    *,
    full: bool = False,
) -> None:
    """Prints the plan's size and duration, and then as many of its shapes as fit or are wanted."""
    largest_bytes = max((record.tensor_bytes for record in records), default=0)
    duration = f"about {format_ns(likely_ns)}"
    if format_ns(most_ns) != format_ns(likely_ns):
        duration += f", or up to {format_ns(most_ns)} if every case can run"
    total = (
        f"{counted(len(records), 'case')}. The largest needs {format_needed_bytes(largest_bytes)} "
        f"for its tensors, plus workspace. Estimated time: {duration}."
    )
    head: list[Block] = [Heading(f"Plan for {name}", level=1), Paragraph(total, Role.STRONG)]
    if refusals:
        head.append(Lines([Paragraph(line, Role.WARNING) for line in refusals]))
    tables = _tables(records)
    print_document([*head, *tables] if full else fit([*head, _first_rows(tables)]))


def refusal_lines(cases: Sequence[Case]) -> list[str]:
    """Says how many cases the sweep would refuse on any machine, and why. It may say nothing."""
    by_reason = partition(cases, refusal)
    runnable = len(by_reason.pop(None, ()))
    if not by_reason:
        return []
    lines = ["No case can run."]
    if runnable:
        lines = [f"{len(cases) - runnable:,} of the {len(cases):,} cases cannot run."]
    for reason, refused in islice(by_reason.items(), _MOST_REFUSALS):
        layers = listed((elide(printable(case.layer), 40) for case in refused), most=1)
        lines.append(f"{counted(len(refused), 'case')} of {layers}: {reason}.")
    if len(by_reason) > _MOST_REFUSALS:
        lines.append(f"There are {counted(len(by_reason) - _MOST_REFUSALS, 'more reason')}.")
    return lines


def _tables(records: Sequence[CaseRecord]) -> list[Table]:
    """Returns a table for each set of axes, listing the shapes that run at every point of it."""
    shapes = partition(
        group_cases(records), lambda group: (group.layer, group.geometry, _candidates(group))
    )
    by_axes = partition(shapes.values(), lambda groups: (_candidates(groups[0]), _settings(groups)))
    return [
        Table(settings, _COLUMNS, [_row(groups) for groups in members], candidates)
        for (candidates, settings), members in by_axes.items()
    ]


def _first_rows(tables: Sequence[Table]) -> Elastic:
    """Returns the tables as one part, whose items are their rows."""
    count = sum(len(table.rows) for table in tables)

    def show(shown: int) -> Document:
        blocks: list[Block] = []
        left = shown
        for table in tables:
            if left > 0:
                title, caption = (
                    elide(each, _LONGEST_LIST) for each in (table.title, table.caption)
                )
                blocks.append(Table(title, table.columns, table.rows[:left], caption))
            left -= len(table.rows)
        if shown < count:
            blocks.append(Paragraph(more(count - shown, "shape"), Role.MUTED))
        return blocks

    return Elastic(show, count)


def _row(groups: Sequence[Group]) -> list[Cell]:
    records = [entry.record for group in groups for entry in group.entries]
    padding = next((f"; int8: {name}" for name in map(padding_name, records) if name), "")
    texts = (
        groups[0].layer,
        format_shape(records[0].input),
        filter_name(groups[0].geometry) + padding,
        format_shape(records[0].output),
        format_needed_bytes(max(record.tensor_bytes for record in records)),
        f"{len(records):,}",
    )
    return [Cell(text) for text in texts]


def _candidates(group: Group) -> str:
    """Lists a group's algorithms and their limits, exactly even where `--only` picked some."""
    by_algorithm = group.by_algorithm
    by_limits = partition(
        by_algorithm, lambda name: ", ".join(e.record.workspace for e in by_algorithm[name])
    )
    return " ".join(
        f"Algorithms: {', '.join(names)}. Workspace: {limits}."
        for limits, names in by_limits.items()
    )


def _settings(groups: Sequence[Group]) -> str:
    """Lists the settings axis by axis if they are a full product, and one by one if not."""
    settings = [group.setting for group in groups]
    spelt = [setting.spelt() for setting in settings]
    axes = {name: list(dict.fromkeys(each[name] for each in spelt)) for name in spelt[0]}
    if prod(map(len, axes.values())) != len(settings):
        return f"Settings: {'; '.join(map(setting_name, settings))}."
    return " ".join(
        f"{_TITLES.get(name, name.capitalize())}: {', '.join(values)}."
        for name, values in axes.items()
        if values != [_DEFAULTS.get(name, "")]
    )
