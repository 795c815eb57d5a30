"""A trace's largest gaps and idlest ranges, as rows that lead to the timeline."""

from bench.render.document import Cell, Column, KeyedRow, Role, Table, text_columns
from bench.render.numbers import percent
from bench.text import elide
from bench.trace.analysis import Analysis
from bench.trace.explanation import DeviceUsage, Gap
from bench.trace.names import kernel_label
from bench.trace.ranges import family
from bench.units import format_ns
from bench.views.explain.spots import Spot, range_spots

_NAME_WIDTH = 60


class Spots:
    """The places that a page's buttons lead to. A button's value is a position in `all`."""

    def __init__(self) -> None:
        self.all: list[Spot] = []

    def key(self, spot: Spot | None) -> int | None:
        """Adds the place, if there is one."""
        if spot is None:
            return None
        self.all.append(spot)
        return len(self.all) - 1


def gap_table(device: DeviceUsage, origin_ns: int, spots: Spots) -> Table:
    """Largest first."""
    columns = [
        *map(Column, ("at, ms", "length")),
        *text_columns("mostly", "host was in", "from", "to"),
    ]
    rows = [
        KeyedRow(
            _gap_cells(gap, origin_ns),
            spots.key((int(device.id), gap.start_ns, gap.start_ns + gap.duration_ns)),
        )
        for gap in device.gaps
    ]
    return Table("Largest gaps", columns, rows, id=f"gaps-{device.id}")


def range_table(analysis: Analysis, device: DeviceUsage, spots: Spots) -> Table:
    """Idlest first."""
    columns = [*text_columns("range"), *map(Column, ("idle", "share", "gaps"))]
    places = range_spots(analysis, int(device.id), [each.range for each in device.ranges])
    rows = [
        KeyedRow(
            [
                Cell(elide(each.range or "(outside any range)", 2 * _NAME_WIDTH)),
                Cell(format_ns(each.idle_ns), order=each.idle_ns),
                Cell(percent(each.idle_ns / (device.idle_ns or 1)), order=each.idle_ns),
                Cell(f"{each.gap_count:,}", order=each.gap_count),
                Cell(each.cause.value),
            ],
            spots.key(place),
        )
        for each, place in zip(device.ranges, places, strict=True)
    ]
    title = "Idle time by range or operator"
    return Table(title, [*columns, *text_columns("mostly")], rows, id=f"ranges-{device.id}")


def _gap_cells(gap: Gap, origin_ns: int) -> list[Cell]:
    places = dict.fromkeys(filter(None, (gap.range and family(gap.range), gap.during)))
    return [
        Cell(f"{(gap.start_ns - origin_ns) / 1e6:,.3f}", order=gap.start_ns - origin_ns),
        Cell(format_ns(gap.duration_ns), order=gap.duration_ns),
        Cell(next(iter(gap.causes)).value),
        Cell(", ".join(elide(place, _NAME_WIDTH) for place in places)),
        *(Cell(kernel_label(op, 40), Role.MUTED) for op in (gap.before, gap.after)),
    ]
