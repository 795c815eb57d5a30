"""A run's idle profile in a few lines of text: the page's picture, for a terminal."""

from pathlib import Path

from bench.analysis.groups import Entry, group_cases
from bench.errors import InputError
from bench.model.axes import Cache
from bench.model.summary import Summary
from bench.render.document import Band, Block, Cell, Column, Heading, Role, Row, Table
from bench.units import format_ns, format_shape
from bench.views.names import algorithm_name, setting_name, with_padding
from bench.views.picture.profile import Profile, read_profile
from bench.views.picture.scene import Track
from bench.views.picture.spotlight import contrasting_pair, spotlight
from bench.views.picture.text import TextTimeline, sparkline

ITERATIONS_SHOWN = 3

_COLUMNS = [Column(title, figures=False) for title in ("", "", "")]


def glance(summary: Summary, folder: Path) -> list[Block]:
    """Two algorithms of the layer that takes most time. Empty if the raw data is not there."""
    group = spotlight(group_cases(summary.cases))
    if group is None or group.setting.cache is Cache.COLD:
        return []
    try:
        profiles = {entry: read_profile(folder, entry.record) for entry in contrasting_pair(group)}
    except InputError:
        return []
    length_ns = ITERATIONS_SHOWN * max(profile.iteration_ns for profile in profiles.values())
    timeline = TextTimeline(length_ns)
    rows = [row for pair in profiles.items() for row in _rows(*pair, timeline, length_ns)]
    origin = "event brackets" if any(p.brackets for p in profiles.values()) else "traced kernels"
    caption = (
        f"{timeline.key()} conv and wait are every launch in order, from 0 to their longest. "
        "--only picks other cases, and report.html has them all."
    )
    shape = with_padding(format_shape(group.geometry.input), group)
    return [
        Heading(f"Idle profile of {group.layer}: {shape}; {setting_name(group.setting)}"),
        Table(f"Timelines on one scale, from {origin}", _COLUMNS, rows, caption),
    ]


def _rows(entry: Entry, profile: Profile, timeline: TextTimeline, length_ns: int) -> list[Row]:
    start_ns = int(profile.scene.marks(Track.WORK).start_ns[0])
    span = Cell(f"0 to {format_ns(length_ns)}", Role.MUTED)
    rows: list[Row] = [Band(algorithm_name(entry))]
    rows += ([Cell(title), line, span] for title, line in timeline.rows(profile.scene, start_ns))
    for title, times_ns in (("conv", profile.conv_ns), ("wait", profile.wait_ns)):
        longest = Cell(f"up to {format_ns(times_ns.max(initial=0))}", Role.MUTED)
        rows.append([Cell(title), Cell(sparkline(times_ns)), longest])
    return rows
