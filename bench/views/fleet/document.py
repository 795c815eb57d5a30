"""Shows a fleet on one screen, or whole for --full, Markdown and its page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.analysis.comparison.result import Outcome
from bench.analysis.fleet.result import FleetResult
from bench.analysis.fleet.totals import SharedTotal
from bench.analysis.fleet.twins import THRESHOLD
from bench.analysis.groups import partition
from bench.render.document import (
    Band,
    Document,
    Heading,
    Lines,
    NextStep,
    Paragraph,
    Role,
    Table,
)
from bench.render.numbers import times
from bench.render.screen import (
    SCREEN_LINES,
    Elastic,
    Part,
    closing,
    elastic_list,
    elastic_table,
    fit,
    more,
    whole,
)
from bench.text import counted, plural
from bench.views.fleet.tables import (
    boards_table,
    choices_table,
    kinds_table,
    machines_table,
    settings_table,
    shares_table,
)
from bench.views.fleet.wording import (
    NAMES_ON_SCREEN,
    board_warnings,
    cut,
    fleet_title,
    hosts,
    slow_sentence,
    some,
    state_name,
    total_name,
    trouble,
)
from bench.views.names import SIMULATED, apis_of, machine_line, scope, total_text
from bench.views.sweep.screen.answer import short

NO_TOTAL = "There is no total, since no board has brought back a case that ended well."
_TOO_FEW = "Too few repeats to judge {}. Sweep with --set repeats=3."
_TOO_DISTURBED = (
    "Too few undisturbed repeats to judge {}: other programs took the CPU there or on the twin. "
    "Stop them, and sweep again."
)
_FEW_BOARDS = 8  # With more, a table of their kinds says more than the first rows of theirs.


def fleet_screen(
    result: FleetResult, steps: Sequence[NextStep], lines: int = SCREEN_LINES
) -> Document:
    """Returns the boards that need attention, the answer, and as much evidence as fits."""
    most = NAMES_ON_SCREEN
    title = [Paragraph(fleet_title(result), Role.STRONG)]
    title += [Paragraph(SIMULATED, Role.WARNING)] if result.simulated else []
    parts: list[Part] = [
        Lines(title),
        *trouble_part(result, most),
        _urgent(answer_lines(result, most), "line", least=3),
        _urgent(slow_lines(result), "slow board", least=3),
        _urgent(twin_remarks(result, most), "line", least=2),
    ]
    if result.totals:
        main = result.totals[0]
        if len(result.kinds) > 1 and len(main.boards) > _FEW_BOARDS:
            parts.append(elastic_table(kinds_table(result, main), "kind", least=3))
        parts.append(elastic_table(boards_table(result, main, on_screen=True), "board", least=4))
    if len(result.totals) > 1:
        parts.append(elastic_table(settings_table(result), "setting", least=1))
    if result.differences:
        parts.append(_elastic_choices(result, choices_table(result, most=1)))
    parts.append(_urgent(warning_lines(result, most), "warning", least=1))
    return fit([*parts, *closing(steps)], lines)


def fleet_document(result: FleetResult) -> Document:
    """Returns all that there is to say about a fleet."""
    blocks = [
        Heading(fleet_title(result), level=1),
        Lines([Paragraph(SIMULATED, Role.WARNING)] if result.simulated else []),
        *whole(trouble_part(result, None)),
        Lines(answer_lines(result, None)),
        Lines([*slow_lines(result), *twin_remarks(result, None)]),
    ]
    for total in result.totals:
        blocks.append(boards_table(result, total, on_screen=False))
        if total is not result.totals[0]:
            blocks.append(Lines(list(omissions(result, total, None))))
    if result.differences:
        blocks.append(choices_table(result, None))
    if result.kinds:
        blocks.append(machines_table(result))
    blocks.append(Lines(warning_lines(result, None)))
    if result.summaries:
        blocks.append(Paragraph(f"{key()} {scope(apis_of(*result.summaries))}", Role.MUTED))
    return [block for block in blocks if not isinstance(block, Lines) or block.items]


def split_parts(result: FleetResult, *, full: bool) -> list[Part]:
    """Returns what the screen of a joined run says about the boards that shared it."""
    working = [board for board in result.boards if board.record.layers != []]
    if full:
        return [*trouble_part(result, None), shares_table(result)]
    text = f"Split among {counted(len(working), 'board')}: {hosts(working, NAMES_ON_SCREEN)}."
    return [*trouble_part(result, NAMES_ON_SCREEN), *([Paragraph(text)] if working else [])]


def trouble_part(result: FleetResult, most: int | None) -> list[Part]:
    """Returns a count of the boards that are not done, and a line for each of their reasons."""
    if not result.troubled:
        return []
    states = partition(result.troubled, state_name)
    tally = ", ".join(f"{len(boards):,} {state}" for state, boards in states.items())
    count = f"{len(result.troubled):,} of {counted(len(result.boards), 'board')} did not finish"
    lines = [Paragraph(f"{count}: {tally}." if len(states) > 1 else f"{count}.", Role.BAD)]
    for text, boards in partition(result.troubled, trouble).items():
        lines.append(Paragraph(f"{hosts(boards, most)}: {text}", Role.BAD))
    if most is None:
        return [Lines(lines)]
    return [_urgent(lines, "reason", least=4)]


def answer_lines(result: FleetResult, most: int | None) -> list[Paragraph]:
    """Returns the fastest and the slowest total, what they cover, and whether choices differ."""
    if not result.totals:
        return [Paragraph(NO_TOTAL, Role.WARNING)]
    total = result.totals[0]
    (first, least), *others = total.times.items()
    text = f"{counted(total.convolutions, 'convolution')} ({short(total_name(total), 80)}): "
    text += f"{total_text(least)} on {hosts([first], most)}"
    if others:
        last, longest = others[-1]
        text += f", up to {total_text(longest)} on {hosts([last], most)}"
        text += f" ({times(longest.mean / least.mean)})"
    lines = [Paragraph(f"{text}.", Role.STRONG), *omissions(result, total, most)]
    if len(result.kinds) == 1:
        lines.append(Paragraph(f"Measured on {machine_line(result.kinds[0].machine)}."))
    if result.differences:
        layers = {difference.part.work.layer for difference in result.differences}
        lines.append(Paragraph(f"The best algorithm differs for {counted(len(layers), 'layer')}."))
    elif sum(board.finished for board in total.boards) > 1:
        lines.append(Paragraph("For each layer, one algorithm suits every board."))
    return lines


def omissions(result: FleetResult, total: SharedTotal, most: int | None) -> Iterator[Paragraph]:
    """Yields a sentence on the layers that a total leaves out, and one on boards that lack it."""
    if total.left_out:
        yield Paragraph(
            f"Left out of every total: {some(total.left_out, most)}. A layer counts only if the "
            "boards all timed it, at one shape and setting.",
            Role.WARNING,
        )
    if without := [each for each in result.boards if each.finished and each not in total.times]:
        yield Paragraph(
            f"There is no total for {hosts(without, most)}, where too few of these layers have a "
            "time.",
            Role.WARNING,
        )


def slow_lines(result: FleetResult) -> list[Paragraph]:
    """Returns a sentence on each board that is slower than its twins."""
    several = len(result.totals) > 1
    return [Paragraph(slow_sentence(slow, several), Role.BAD) for slow in result.slow_boards]


def twin_remarks(result: FleetResult, most: int | None) -> list[Paragraph]:
    """Names the boards that cannot be judged against their twins, or says that none is slower."""
    lines = []
    by_outcome = partition(result.gaps, lambda board: result.gaps[board].outcome)
    if unsure := by_outcome.get(Outcome.UNPROVEN):
        twins = plural(len(unsure), "its twins", "their twins")
        text = f"{hosts(unsure, most)} may be slower than {twins}, but noise could explain it."
        lines.append(Paragraph(text, Role.WARNING))
    untested = by_outcome.get(Outcome.TOO_FEW, ())
    for disturbed, boards in partition(untested, lambda b: result.gaps[b].lost_repeats).items():
        text = _TOO_DISTURBED if disturbed else _TOO_FEW
        lines.append(Paragraph(text.format(hosts(boards, most)), Role.WARNING))
    if result.gaps and not lines and not result.slow_boards:
        lines.append(Paragraph("No board is slower than its twins.", Role.GOOD))
    if not result.gaps and sum(board.finished for board in result.boards) > 1:
        text = "No two boards share their hardware, mode, versions and layers, so none has a twin."
        lines.append(Paragraph(text, Role.MUTED))
    return lines


def warning_lines(result: FleetResult, most: int | None) -> list[Paragraph]:
    """Returns what taints the boards' runs."""
    return [Paragraph(text, Role.WARNING) for text in board_warnings(result.boards, most)]


def key() -> str:
    """Returns the sentences that say how the totals and the twins are judged."""
    return (
        "A total adds up each layer's best free-running time, times its count. Twins are alike in "
        "hardware, mode and versions. Each is set against the twin with the median total, and is "
        f"slower if it takes at least {THRESHOLD:.0%} longer, beyond noise and drift."
    )


def _urgent(lines: Sequence[Paragraph], noun: str, least: int) -> Elastic:
    return replace(elastic_list(Lines(cut(lines)), noun, least), urgent=True)


def _elastic_choices(result: FleetResult, table: Table) -> Elastic:
    """Returns the table of choices, which gives way a whole layer at a time."""

    def show(count: int) -> Document:
        rows = list(table.rows[: sum(len(each.camps) for each in result.differences[:count])])
        if hidden := len(result.differences) - count:
            rows.append(Band(more(hidden, "layer"), Role.MUTED))
        return [replace(table, rows=rows)] if count else []

    return Elastic(show, len(result.differences))
