"""Tables of cases against runs, and of cases against boards."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import nan

from bench.analysis.comparison.result import Verdict
from bench.analysis.groups import partition
from bench.analysis.history.result import BoardHistory, History, Track
from bench.model.figure import Figure
from bench.model.summary import Status
from bench.render.document import Cell, Column, Role, Row, Table
from bench.render.numbers import MISSING, TimeScale, time_scale
from bench.views.compare.why import signed
from bench.views.names import status_name
from bench.views.picture.text import sparkline

MOST_COLUMNS = 6
TREND_WIDTH = 12
LEAST_TREND = 0.2  # a sparkline spans at least this share of the time, so that noise stays flat

_MARKS = {Verdict.SLOWER: ("+", Role.BAD), Verdict.FASTER: ("−", Role.GOOD)}


def over_time(board: BoardHistory, names: Mapping[str, str]) -> Table:
    """Every case that was ever timed, layer by layer."""
    tracks = _by_layer(track for track in board.tracks if track.times_ns)
    runs, trends = _runs_to_show(board), len(board.runs) > 2
    scale = time_scale(_main(track)[1][run] for track in tracks for run in runs)
    rows: list[Row] = [
        [
            Cell(_name(track, names)),
            *(_time_cell(track, run, scale) for run in runs),
            Cell(_overall(track)),
            *([Cell(_trend(track))] if trends else []),
        ]
        for track in tracks
    ]
    columns = [
        Column("case", figures=False),
        *(Column(f"#{run + 1} ") for run in runs),
        Column("since first"),
        *([Column("all runs", figures=False)] if trends else []),
    ]
    caption = "+ stepped up, − stepped down."
    if len(runs) < len(board.runs):
        caption += f" {len(runs)} of {len(board.runs):,} runs are shown; --json has them all."
    return Table(
        f"One free-running iteration (stream) in {scale.unit}, by run:", columns, rows, caption
    )


def side_by_side(history: History, names: Mapping[str, str]) -> Table:
    """The cases that two or more boards have timed, each at its latest."""
    by_id: dict[tuple[str, Figure], dict[int, Track]] = {}
    for number, board in enumerate(history.boards):
        for track in _by_layer(track for track in board.tracks if track.times_ns):
            by_id.setdefault((track.record.id, _main(track)[0]), {})[number] = track
    shared = [tracks for tracks in by_id.values() if len(tracks) > 1]
    scale = time_scale(_latest(track) for tracks in shared for track in tracks.values())

    def cell(track: Track | None, first: Track | None) -> Cell:
        time, base = (_latest(each) if each else None for each in (track, first))
        if track and time is None:
            return Cell(status_name(track.record.status), Role.MUTED)
        ratio = f" ({time / base:.2f}×)" if time and base and track is not first else ""
        return Cell(scale.format(time) + ratio)

    rows: list[Row] = [
        [
            Cell(_name(next(iter(tracks.values())), names)),
            *(cell(tracks.get(number), tracks.get(0)) for number in range(len(history.boards))),
        ]
        for tracks in shared
    ]
    columns = [Column("case", figures=False), *(Column(board.name) for board in history.boards)]
    title = f"Each case's latest stream time in {scale.unit}, and its ratio to the first board's:"
    return Table(title, columns, rows)


def _by_layer(tracks: Iterable[Track]) -> list[Track]:
    layers = partition(tracks, lambda track: track.record.layer)
    return [track for members in layers.values() for track in members]


def _main(track: Track) -> tuple[Figure, Sequence[float | None]]:
    return next(iter(track.times_ns.items()))


def _name(track: Track, names: Mapping[str, str]) -> str:
    figure = _main(track)[0]
    return names[track.record.id] + ("" if figure is Figure.STREAM else f" ({figure.label})")


def _latest(track: Track) -> float | None:
    if track.record.status not in (Status.OK, Status.PENDING):
        return None
    return next(time for time in reversed(_main(track)[1]) if time is not None)


def _runs_to_show(board: BoardHistory) -> list[int]:
    """The first, the last, those with the most steps, and then others evenly spaced."""
    last = len(board.runs) - 1
    stepped = Counter(step.run for track in board.tracks for step in track.steps)
    even = (round(last * part / (MOST_COLUMNS - 1)) for part in range(MOST_COLUMNS))
    wanted = dict.fromkeys((0, last, *(run for run, _ in stepped.most_common()), *even))
    return sorted(list(wanted)[:MOST_COLUMNS])


def _time_cell(track: Track, run: int, scale: TimeScale) -> Cell:
    figure, times = _main(track)
    record = track.records[run]
    if record is not None and record.status is not Status.OK:
        return Cell(f"{status_name(record.status)} ", Role.WARNING)
    steps = (step for step in track.steps if step.run == run and step.figure is figure)
    mark, role = next((_MARKS[step.verdict] for step in steps), (" ", Role.PLAIN))
    return Cell(scale.format(times[run]) + mark, role)


def _overall(track: Track) -> str:
    times, latest = [time for time in _main(track)[1] if time is not None], _latest(track)
    return signed(latest / times[0]) if latest and len(times) > 1 else MISSING


def _trend(track: Track) -> str:
    times = _main(track)[1]
    least = min(time for time in times if time is not None)
    series = [nan if time is None else time for time in times]
    return sparkline(series, TREND_WIDTH, low=least, high=least * (1 + LEAST_TREND))
