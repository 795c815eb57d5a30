"""Builds the tables of a fleet: its boards, its kinds, its settings and its choices."""

from collections.abc import Mapping
from statistics import median

from bench.analysis.comparison.result import Outcome
from bench.analysis.fleet.boards import FleetBoard, TotalPart
from bench.analysis.fleet.choices import Camp
from bench.analysis.fleet.result import FleetResult
from bench.analysis.fleet.totals import SharedTotal
from bench.analysis.groups import partition
from bench.model.machine import KIND
from bench.render.document import Cell, Column, Role, Row, Table, text_columns
from bench.render.numbers import MISSING, percent, times
from bench.text import counted
from bench.units import format_ns, format_shape
from bench.views.compare.reasons import signed
from bench.views.fleet.energy import energy_caption, supply_cells, supply_columns
from bench.views.fleet.wording import hosts, kind_names, some, state_name, total_name
from bench.views.names import choice_name, field_name, field_value, setting_name, total_text
from bench.views.sweep.screen.answer import short

_AGAINST_TWINS = {
    Outcome.SLOWER: ("slower", Role.BAD),
    Outcome.FASTER: ("faster", Role.GOOD),
    Outcome.UNCHANGED: ("alike", Role.PLAIN),
    Outcome.UNPROVEN: ("unsure", Role.WARNING),
    Outcome.TOO_FEW: ("not judged", Role.WARNING),
}


def boards_table(result: FleetResult, total: SharedTotal, *, on_screen: bool) -> Table:
    """Returns each board that has a run with its total and any energy, the fastest first."""
    names = kind_names(result.kinds)
    machines = {board: names[kind] for kind in result.kinds for board in kind.boards}
    has_kinds = len(result.kinds) > 1
    fastest_ns = min(time.mean for time in total.times.values())
    without = [board for board in result.boards if board.summary and board not in total.times]
    rows: list[Row] = []
    for board in (*total.times, *without):
        cells = [Cell(short(board.host, 24) if on_screen else board.host)]
        if has_kinds:
            cells.append(Cell(short(machines[board], 32) if on_screen else machines[board]))
        if time := total.times.get(board):
            ratio = time.mean / fastest_ns
            cells.append(Cell(total_text(time), order=round(time.mean)))
            cells.append(Cell(times(ratio), order=round(ratio, 4)))
        else:
            cells += [Cell(MISSING, Role.MUTED)] * 2
        cells += supply_cells(total, board, on_screen=on_screen)
        rows.append([*cells, _remark(result, total, board)])
    columns = [
        *text_columns("board", *(["machine"] if has_kinds else [])),
        *map(Column, ("total", "ratio")),
        *supply_columns(total),
        *text_columns("against its twins"),
    ]
    title = "" if on_screen else f"Totals: {total_name(total)}"
    return Table(title, columns, rows, energy_caption(total))


def _remark(result: FleetResult, total: SharedTotal, board: FleetBoard) -> Cell:
    if not board.finished:
        return Cell("(unfinished, so not judged)", Role.WARNING)
    if board not in total.times:
        lacking = total.lacked_by(board)
        what = (
            f"the layer {some(lacking, 1)}" if len(lacking) == 1 else counted(len(lacking), "layer")
        )
        return Cell(f"(lacks {what})" if lacking else "(another network)", Role.WARNING)
    gap = result.gaps.get(board)
    if gap is None:
        is_typical = any(each.typical is board for each in result.gaps.values())
        return Cell("the median twin" if is_typical else "no twin", Role.MUTED)
    word, role = _AGAINST_TWINS[gap.outcome]
    elsewhere = "" if total_name(gap.total) == total_name(total) else " at another setting"
    return Cell(f"{signed(gap.ratio)}, {word}{elsewhere}", role, order=round(gap.ratio, 4))


def kinds_table(result: FleetResult, total: SharedTotal) -> Table:
    """Returns each kind of board with the range of its totals, the fastest first."""
    times_ns = {
        name: [total.times[board].mean for board in kind.boards if board in total.times]
        for kind, name in kind_names(result.kinds).items()
    }
    timed = sorted((pair for pair in times_ns.items() if pair[1]), key=lambda pair: median(pair[1]))
    rows = [
        [
            Cell(short(name, 56)),
            Cell(f"{len(own):,}"),
            *(Cell(format_ns(pick(own))) for pick in (min, median, max)),
        ]
        for name, own in timed
    ]
    figures = map(Column, ("boards", "fastest", "median", "slowest"))
    return Table("", [*text_columns("kind of board"), *figures], rows)


def machines_table(result: FleetResult) -> Table:
    """Returns every kind of board with its boards and all that defines it."""
    rows = [
        [
            Cell(hosts(kind.boards, None)),
            Cell(
                ", ".join(
                    f"{field_name(field)} {field_value(kind.machine[field])}"
                    for field in KIND
                    if field in kind.machine
                )
            ),
        ]
        for kind in result.kinds
    ]
    return Table("Kinds of board", text_columns("twins", "hardware, mode and versions"), rows)


def settings_table(result: FleetResult) -> Table:
    """Returns the fastest and the slowest board at each setting but the first."""
    rows = []
    for total in result.totals[1:]:
        ranked = [
            f"{short(board.host, 16)} {format_ns(time.mean)}" for board, time in total.times.items()
        ]
        ends = ranked[0], ranked[-1] if len(ranked) > 1 else MISSING
        rows.append([Cell(short(total_name(total), 80)), Cell(f"{total.convolutions:,}")])
        rows[-1] += map(Cell, ends)
    columns = [
        *text_columns("other settings"),
        *map(Column, ("convolutions", "fastest", "slowest")),
    ]
    return Table("", columns, rows)


def choices_table(result: FleetResult, most: int | None) -> Table:
    """Returns a row for each camp of each layer on which the boards disagree."""
    names = part_names(result)
    rows = [
        [
            Cell(names[difference.part] if most is None else short(names[difference.part])),
            Cell(hosts(camp.boards, most)),
            Cell(choice_name(camp.choice)),
            _cost_cell(camp, difference.camps[0 if place else 1], len(difference.camps)),
        ]
        for difference in result.differences
        for place, camp in enumerate(difference.camps)
    ]
    columns = text_columns("layer", "on", "use", "the other choice")
    return Table("Where the boards need different algorithms:", columns, rows)


def _cost_cell(camp: Camp, other: Camp, camps: int) -> Cell:
    subject = f"{choice_name(other.choice)} " if camps > 2 else ""
    if camp.cost is None:
        return Cell(f"{subject}has no time there", Role.WARNING)
    if not camp.cost:
        return Cell(f"{subject}is as fast", Role.MUTED, order=0)
    bound = "up to " if len(camp.boards) > 1 else ""
    return Cell(f"{subject}costs {bound}+{percent(camp.cost)}", order=round(camp.cost, 4))


def part_names(result: FleetResult) -> Mapping[TotalPart, str]:
    """Names each piece of work by its layer, adding the shape and setting where those vary."""
    parts = dict.fromkeys(part for board in result.boards for part in board.choices)
    names = {}
    for layer, own in partition(parts, lambda part: part.work.layer).items():
        words = {
            part: [
                format_shape(part.work.geometry.input),
                *part.work.geometry.filter_label.split("-"),
                *setting_name(part.work.setting).split(", "),
            ]
            for part in own
        }
        shared = set.intersection(*map(set, words.values()))
        for part in own:
            names[part] = " ".join((layer, *(each for each in words[part] if each not in shared)))
    return names


def shares_table(result: FleetResult) -> Table:
    """Returns each board of a split sweep with the layers that it was given."""
    rows = [
        [
            Cell(board.host),
            Cell(state_name(board), Role.BAD if board.troubled else Role.PLAIN),
            Cell(", ".join(board.record.layers or ()) or MISSING),
        ]
        for board in result.boards
    ]
    return Table("Each board's share:", text_columns("board", "state", "layers"), rows)
