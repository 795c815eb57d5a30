"""Puts a fleet into words: its boards, what became of them, and why one is slow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import shorten

from msgspec.structs import replace

from bench.analysis.fleet.boards import BoardKind, FleetBoard
from bench.analysis.fleet.conditions import SlowBoard, SlowReason, layers_without_twins_choice
from bench.analysis.fleet.result import FleetResult
from bench.analysis.fleet.totals import SharedTotal
from bench.analysis.groups import partition
from bench.model.fleet import BoardState
from bench.model.machine import KIND
from bench.render.document import Paragraph
from bench.render.numbers import percent
from bench.text import counted, listed, printable
from bench.views.names import field_name, field_value
from bench.views.sweep.network import network_name
from bench.views.sweep.preamble import run_warnings
from bench.views.sweep.screen.answer import short

NAMES_ON_SCREEN = 3
NAMES_ON_PAGE = 12  # in a sentence; its tables have every board

_LONGEST_NAME = 30  # on a screen
_LONGEST_LINE = 290
_STATES = {
    BoardState.PENDING: "not started",
    BoardState.RUNNING: "still running when last heard from",
    BoardState.UNREACHABLE: "unreachable",
    BoardState.NOT_READY: "not ready",
    BoardState.FAILED: "failed",
    BoardState.INTERRUPTED: "interrupted",
}
# These name a kind of board best, so they are tried before the other fields.
_TELLING_FIELDS = ("device", "module", "power_mode", "jetpack", "cudnn")
_SELF_EXPLAINING = ("device", "module", "power_mode")


def some(names: Iterable[str], most: int | None) -> str:
    """Lists names: all of them whole, or for a screen the first `most`, each of a modest length."""
    if most is None:
        return listed(names)
    # Two long names may be shortened alike, so the list is made first and then filled in.
    unique = list(dict.fromkeys(names))
    form = listed((f"{{{number}}}" for number in range(len(unique))), most=most)
    return form.format(*(short(name, _LONGEST_NAME) for name in unique[: most + 1]))


def cut(lines: Iterable[Paragraph]) -> list[Paragraph]:
    """Returns paragraphs at a length that suits a screen. A long one ends at a whole word."""
    return [Paragraph(_first_words(printable(line.text)), line.role) for line in lines]


def _first_words(text: str) -> str:
    if len(text) <= _LONGEST_LINE:
        return text
    return shorten(text, _LONGEST_LINE, placeholder=" ... (see --full)", break_on_hyphens=False)


def hosts(boards: Iterable[FleetBoard], most: int | None) -> str:
    """Lists boards by their names, as `some` does."""
    return some((board.host for board in boards), most)


def fleet_title(result: FleetResult) -> str:
    """Returns a title such as `resnet18 on 4 boards: before the upgrade`."""
    names = {str(summary.config.get("name") or "") for summary in result.summaries}
    name = result.fleet.name or (names.pop() if len(names) == 1 else "") or "Sweeps"
    title = f"{short(name)} on {counted(len(result.boards), 'board')}"
    labels = {summary.label for summary in result.summaries}
    label = labels.pop() if len(labels) == 1 else None
    return f"{title}: {short(label)}" if label else title


def state_name(board: FleetBoard) -> str:
    """Returns a few words on how far a board came, such as `unreachable`."""
    if board.record.state is not BoardState.DONE:
        return _STATES[board.record.state]
    if board.damage:
        return "unreadable"
    return "unfinished" if board.troubled else "done"


def trouble(board: FleetBoard) -> str:
    """Returns a board's state with its reason, and says whether part of its run is here."""
    sentences = [f"{state_name(board)}.", board.record.reason, board.damage]
    if board.summary and not board.finished:
        sentences.append("What it measured is kept.")
    elif board.record.layers and not board.summary:
        sentences.append("No total includes its share of the layers.")
    return " ".join(filter(None, sentences))


def kind_names(kinds: Sequence[BoardKind]) -> Mapping[BoardKind, str]:
    """Names each kind of board by as few of its fields as tell it from the others."""
    fields: list[str] = []

    def told_apart(by: Sequence[str]) -> int:
        return len({tuple(str(kind.machine.get(field)) for field in by) for kind in kinds})

    for field in dict.fromkeys((*_TELLING_FIELDS, *KIND)):
        if told_apart([*fields, field]) > told_apart(fields):
            fields.append(field)
    return {
        kind: ", ".join(_field_text(field, kind.machine.get(field)) for field in fields)
        for kind in kinds
    }


def _field_text(field: str, value: object) -> str:
    if field in _SELF_EXPLAINING and value is not None:
        return field_value(value)
    return f"{field_name(field)} {field_value(value)}"


def total_name(total: SharedTotal) -> str:
    """Names a total by its setting."""
    return network_name(total.network) if total.network else "all shapes added up"


def slow_sentence(slow: SlowBoard, with_setting: bool) -> str:
    """Says how much slower a board is than its twins, and what its run shows of the reason."""
    gap = slow.gap
    twins = len(gap.total.boards) - 1
    typical = short(gap.typical.host, _LONGEST_NAME)
    against = f"its twin {typical}" if twins == 1 else f"{typical}, the median of its kind"
    setting = f" ({short(total_name(gap.total), 60)})" if with_setting else ""
    return (
        f"{short(gap.board.host, _LONGEST_NAME)} takes {percent(gap.ratio - 1)} longer than "
        f"{against}{setting}. {slow_reasons(slow)}"
    )


def slow_reasons(slow: SlowBoard) -> str:
    """Returns a sentence with the likely reasons why a board is slow."""
    if not slow.reasons:
        return "Its run shows no reason; run bench doctor there."
    return f"Likely why: {'; '.join(_reason(slow, each) for each in slow.reasons)}."


def _reason(slow: SlowBoard, reason: SlowReason) -> str:
    own, twin = slow.own, slow.twin
    match reason:
        case SlowReason.GPU_CLOCK:
            return f"its GPU ran at {own.gpu_mhz:.0f} MHz against {twin.gpu_mhz:.0f}"
        case SlowReason.MEMORY_CLOCK:
            return f"its memory ran at {own.memory_mhz:.0f} MHz against {twin.memory_mhz:.0f}"
        case SlowReason.CPU_CLOCK:
            return f"its CPU ran at {own.cpu_mhz:.0f} MHz against {twin.cpu_mhz:.0f}"
        case SlowReason.THROTTLING:
            return f"it was throttled ({some(sorted(own.throttling - twin.throttling), 2)})"
        case SlowReason.OVERCURRENT:
            return f"it had {counted(own.overcurrent_events, 'over-current event')}"
        case SlowReason.HEAT:
            return f"it was at {own.temperature_c:.0f} C against {twin.temperature_c:.0f}"
        case SlowReason.BUSY_HOST:
            return f"other programs took its CPU in {percent(own.disturbed_share)} of the repeats"
        case SlowReason.SHARED_GPU:
            return f"{some(sorted(own.gpu_users - twin.gpu_users), 2)} had its GPU open"
        case SlowReason.VARIABLES:
            names = (each.partition("=")[0] for each in sorted(own.variables ^ twin.variables))
            return f"they differ in {some(names, 2)}"
        case SlowReason.LOST_ALGORITHM:
            layers = some(layers_without_twins_choice(slow.gap), 2)
            return f"its twin's algorithm did not run there for {layers}"
        case SlowReason.HOST:
            return "its GPU keeps pace, so the time is lost on the host"


def board_warnings(boards: Sequence[FleetBoard], most: int | None) -> Iterator[str]:
    """Yields each warning of the boards' runs once, with the boards that it applies to."""
    pairs = (
        (warning.text.removeprefix("Warning: "), board.host)
        for board in boards
        if board.summary
        # An unfinished board is named at the top, with the command that suits a fleet.
        for warning in run_warnings(replace(board.summary, complete=True))
    )
    return shared_warnings(pairs, most)


def shared_warnings(pairs: Iterable[tuple[str, str]], most: int | None) -> Iterator[str]:
    """Yields one line for each text, given pairs of a text and a host."""
    for text, own in partition(pairs, lambda pair: pair[0]).items():
        yield f"Warning, on {some((host for _, host in own), most)}: {text}"
