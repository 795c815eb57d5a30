"""A trace's largest gaps and idlest ranges, as rows that lead to the timeline."""

from bench.render.document import Column, Role
from bench.render.listing import Field, Item, Listing, text_columns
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


def gap_listing(device: DeviceUsage, origin_ns: int, spots: Spots) -> Listing:
    """Largest first."""
    columns = [
        *map(Column, ("at, ms", "length")),
        *text_columns("mostly", "host was in", "from", "to"),
    ]
    items = [
        Item(
            _gap_fields(gap, origin_ns),
            spots.key((int(device.id), gap.start_ns, gap.start_ns + gap.duration_ns)),
        )
        for gap in device.gaps
    ]
    return Listing(f"gaps-{device.id}", "Largest gaps", columns, items)


def range_listing(analysis: Analysis, device: DeviceUsage, spots: Spots) -> Listing:
    """Idlest first."""
    columns = [*text_columns("range"), *map(Column, ("idle", "share", "gaps"))]
    places = range_spots(analysis, int(device.id), [each.range for each in device.ranges])
    items = [
        Item(
            [
                Field(elide(each.range or "(outside any range)", 2 * _NAME_WIDTH)),
                Field(format_ns(each.idle_ns), each.idle_ns),
                Field(percent(each.idle_ns / (device.idle_ns or 1)), each.idle_ns),
                Field(f"{each.gap_count:,}", each.gap_count),
                Field(each.cause.value),
            ],
            spots.key(place),
        )
        for each, place in zip(device.ranges, places, strict=True)
    ]
    title = "Idle time by range or operator"
    return Listing(f"ranges-{device.id}", title, [*columns, *text_columns("mostly")], items)


def _gap_fields(gap: Gap, origin_ns: int) -> list[Field]:
    places = dict.fromkeys(filter(None, (gap.range and family(gap.range), gap.during)))
    return [
        Field(f"{(gap.start_ns - origin_ns) / 1e6:,.3f}", gap.start_ns - origin_ns),
        Field(format_ns(gap.duration_ns), gap.duration_ns),
        Field(next(iter(gap.causes)).value),
        Field(", ".join(elide(place, _NAME_WIDTH) for place in places)),
        *(Field(kernel_label(op, 40), role=Role.MUTED) for op in (gap.before, gap.after)),
    ]
