"""Shows each algorithm's idle time, as a table and as a timeline made of characters."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.analysis.figures import gpu_mhz
from bench.analysis.groups import Entry, Group, timed_entries
from bench.analysis.idle import Bound, LossKind, TimeLost, event_cost_ns, events_explain_device_gaps
from bench.analysis.sweep import SweepResult, contrasting_pair
from bench.model.axes import Cache
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Pass
from bench.render.document import Band, Block, Cell, Column, Heading, Role, Row, Table, text_columns
from bench.render.numbers import MISSING, TimeScale, percent, time_scale
from bench.units import format_ns, format_shape
from bench.views.names import algorithm_name, setting_name, with_padding
from bench.views.picture.profile import Profile, read_profile
from bench.views.picture.scene import LaneKind
from bench.views.picture.text import TextTimeline, sparkline
from bench.views.sweep.times import ALGORITHM, banded, name_cell

ITERATIONS_SHOWN = 3

_IDLE_COLUMNS = (
    ALGORITHM,
    Column("lost"),
    Column("verdict", figures=False),
    *map(Column, ("device gaps", "gap p50", "gap p99", "gap max", "kernels")),
)


def idle_table(bands: Mapping[Group, str]) -> Table:
    """Returns what each algorithm loses. `bands` holds the groups, each with its band's text."""
    entries = {group: timed_entries(group, every_pick=False) for group in bands}
    records = [entry.record for timed in entries.values() for entry in timed]
    scale = time_scale(())  # gaps are microseconds however long the kernels are
    rows = banded(bands, lambda group: (_idle_row(entry, scale) for entry in entries[group]))
    watched = _watched([entry.lost for timed in entries.values() for entry in timed])
    caption = f"{watched} {_events(records, scale)}".strip()
    return Table(f"Idle time and gaps, {scale.unit}", _IDLE_COLUMNS, rows, caption)


def no_idle_time(lost: TimeLost) -> str:
    """Says that no loss was seen, and for how long the loop was watched."""
    watched = f" (watched for {format_ns(lost.covered_ns)})" if lost.covered_ns else ""
    return f"no idle time{watched}"


def idle_cell(entry: Entry) -> Cell:
    """Returns the share of a case's time that the GPU idles, or why that is unknown."""
    lost = entry.lost
    if lost.kind is LossKind.NOT_MEASURED:
        return Cell(MISSING, Role.MUTED)
    if lost.bound is Bound.UNCLEAR:
        return Cell("unclear", Role.WARNING)
    if lost.idle_ns is None:
        return Cell(f"up to {percent(lost.share)}", Role.MUTED)
    if not lost.idle_ns:
        return Cell("none", Role.MUTED)
    return Cell(percent(lost.share), Role.WARNING if lost.bound is Bound.HOST else Role.PLAIN)


def clocks(record: CaseRecord) -> tuple[str, str]:
    """Returns the GPU's MHz in the stream pass and in the queued pass, as text."""
    stream, queued = gpu_mhz(record, Pass.STREAM), gpu_mhz(record, Pass.QUEUED)
    return f"{stream:.0f}" if stream else "unknown", f"{queued:.0f}" if queued else "unknown"


def _idle_row(entry: Entry, scale: TimeScale) -> Row:
    record, lost = entry.record, entry.lost
    lost_ns = None if lost.kind is LossKind.NOT_MEASURED else lost.lost_ns
    if events_explain_device_gaps(record):
        device_gaps = Cell("none", Role.MUTED)
    else:
        device_gaps = Cell(scale.format(record.mean(Figure.DEVICE_GAP)))
    return [
        name_cell(entry, every_pick=False),
        Cell(scale.format(lost_ns), Role.MUTED if lost.kind is LossKind.NONE_SEEN else Role.PLAIN),
        _verdict(entry),
        device_gaps,
        Cell(scale.format(record.mean(Figure.GAP_P50))),
        Cell(scale.format(record.mean(Figure.GAP_P99))),
        Cell(scale.format(record.largest(Figure.GAP_MAX))),
        Cell(MISSING if record.kernels is None else str(len(record.kernels))),
    ]


def _verdict(entry: Entry) -> Cell:
    lost = entry.lost
    share = percent(lost.share)
    match lost.kind:
        case LossKind.NOT_MEASURED:
            cold = entry.record.cache is Cache.COLD
            return Cell("hidden by the flush" if cold else "not measured", Role.MUTED)
        case LossKind.NONE_SEEN:
            return Cell("no idle time", Role.MUTED)
        case LossKind.NOISY:
            return Cell(f"{share} lost, noisy", Role.WARNING)
        case LossKind.CLOCKS_DIFFER | LossKind.CLOCKS_UNKNOWN:
            stream, queued = clocks(entry.record)
            both = "clocks unknown" if stream == queued else f"{stream} vs {queued} MHz"
            return Cell(f"{share} lost, {both}", Role.WARNING)
        case LossKind.HOST:
            return Cell(f"{share} idle, host late")
        case LossKind.HOST_BOUND:
            return Cell(f"{share} idle, host-bound", Role.WARNING)
        case LossKind.UNEXPLAINED:
            return Cell(f"{share} lost, unexplained", Role.WARNING)


def _watched(losses: Sequence[TimeLost]) -> str:
    """Says how long the loops with no idle time were watched, since a rarer hole can be missed."""
    times_ns = [each.covered_ns for each in losses if each.kind is LossKind.NONE_SEEN]
    if not any(times_ns):
        return ""
    ends = dict.fromkeys(map(format_ns, (min(times_ns), max(times_ns))))
    return f"Loops with no idle time were watched for {' to '.join(ends)}."


def _events(records: Sequence[CaseRecord], scale: TimeScale) -> str:
    def span(times_ns: list[float | None]) -> str:
        known = sorted(time_ns for time_ns in times_ns if time_ns is not None)
        return " to ".join(dict.fromkeys(map(scale.format, known[:1] + known[-1:])))

    parts = []
    if added := span([event_cost_ns(record) for record in records]):
        parts.append(f"Events on every launch add {added} {scale.unit} to an iteration.")
    if pair := span([record.mean(Figure.EVENT_PAIR) for record in records]):
        parts.append(f"An empty pair reads {pair} {scale.unit}.")
    return " ".join(parts)


def glance(result: SweepResult, folder: Path) -> list[Block]:
    """Draws two algorithms of the layer that takes most time, if their raw data is there."""
    group = result.spotlight
    if group is None:
        return []
    pair = contrasting_pair(group)
    profiles = {entry: found for entry in pair if (found := read_profile(folder, entry.record))}
    if len(profiles) < len(pair):
        return []
    length_ns = ITERATIONS_SHOWN * max(profile.iteration_ns for profile in profiles.values())
    timeline = TextTimeline(length_ns)
    rows = [row for each in profiles.items() for row in _profile_rows(*each, timeline, length_ns)]
    origin = "event brackets" if any(p.brackets for p in profiles.values()) else "traced kernels"
    caption = (
        f"{timeline.key()} conv and wait are every launch in order, from 0 to their longest. "
        "--only picks other cases, and report.html has them all."
    )
    shape = with_padding(format_shape(group.geometry.input), group)
    return [
        Heading(f"Idle profile of {group.layer}: {shape}; {setting_name(group.setting)}"),
        Table(f"Timelines on one scale, from {origin}", text_columns("", "", ""), rows, caption),
    ]


def _profile_rows(
    entry: Entry, profile: Profile, timeline: TextTimeline, length_ns: int
) -> list[Row]:
    start_ns = int(profile.scene.marks(LaneKind.WORK).start_ns[0])
    span = Cell(f"0 to {format_ns(length_ns)}", Role.MUTED)
    rows: list[Row] = [Band(algorithm_name(entry))]
    rows += ([Cell(title), line, span] for title, line in timeline.rows(profile.scene, start_ns))
    for title, times_ns in (("conv", profile.conv_ns), ("wait", profile.wait_ns)):
        longest = Cell(f"up to {format_ns(times_ns.max(initial=0))}", Role.MUTED)
        rows.append([Cell(title), Cell(sparkline(times_ns)), longest])
    return rows
