"""Shows how near each layer's choice comes to the GPU's measured peaks, and what limits it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from bench.analysis.groups import Entry, Group, partition
from bench.analysis.roofline import Bottleneck, PeakShare, peak_share
from bench.analysis.sweep import SweepResult
from bench.model.peaks import NO_PEAK, Arithmetic, Peaks
from bench.model.summary import Summary
from bench.render.document import (
    Band,
    Block,
    Bullets,
    Cell,
    Column,
    Heading,
    KeyedRow,
    Paragraph,
    Role,
    Row,
    Table,
    text_columns,
    time_cell,
)
from bench.render.numbers import MISSING, TimeScale, percent, three_figures, time_scale
from bench.render.terminal import PAGE_WIDTH
from bench.text import counted, elide, listed, printable
from bench.units import format_ns, format_shape
from bench.views.names import chosen_algorithm, setting_name

SHARE_COLUMNS = (Column("of peak"), Column("limit", figures=False))

_CAPTION = (
    "“Conv” is the GPU's own time for the convolution. The next three are the least times that its "
    "arithmetic, its traffic and its kernels' launches allow at the measured peaks, and “of peak” "
    "is the longest of them over conv. That one is the limit, unless the loop waits for the host. "
    "A limit with a “?” is only the nearest: under 25% of the peak, none of the three explains the "
    "time. The layer may be too small to fill the GPU, or its algorithm may not use Tensor Cores."
)
_DOUBT = "A limit with a “?” is only the nearest: the layer reaches under 25% of every peak."
_ABOVE_ROOF = {
    Bottleneck.ARITHMETIC: "its kernel does better than the large convolution that set the peak",
    Bottleneck.MEMORY: "part of its traffic may stay in L2, and reading can be faster than copying",
    Bottleneck.L2: "part of its traffic may stay in L1, and reading can be faster than copying",
    Bottleneck.LAUNCHES: "its kernels may overlap, or follow each other faster than empty ones",
}


def share_cells(share: PeakShare | None) -> list[Cell]:
    """Returns a choice's cells under `SHARE_COLUMNS`, for a table with no room for a footnote."""
    if share is None:
        return [Cell(MISSING, Role.MUTED)] * len(SHARE_COLUMNS)
    text = ">100%" if share.above_roof else percent(share.share)
    # A column of figures is as wide as its widest, and a narrower one would wrap its title.
    return [Cell(text.rjust(len(SHARE_COLUMNS[0].title))), Cell(_marked(share.limit.value, share))]


def _marked(limit: str, share: PeakShare) -> str:
    return limit if share.explained else f"{limit}?"


def peak_line(result: SweepResult) -> str | None:
    """Returns the screen's one line: the heaviest layer's peaks, or its share if it is alone."""
    peaks = result.summary.peaks
    if peaks is None or not result.heaviest_first:
        return None
    shares = [result.peak_shares.get(group) for group in result.heaviest_first]
    known = [share for share in shares if share]
    if not known:
        if result.summary.quick and not _lacks_a_peak(result.summary):
            return "For each layer's share of the GPU's peaks, sweep without --quick."
        return "No layer shows its share of the GPU's peaks; --full says why."
    word = "simulated" if result.summary.simulated else "measured"
    if len(shares) == 1:
        return _on_only_layer(known[0], word)
    if any(share.above_roof for share in known):
        return f">100% is faster than the GPU's {word} peaks allow; --full gives the likely reason."
    texts = list(_peak_texts(peaks, [known[0].arithmetic]))
    lines = (
        f"{word.capitalize()} peaks: {', '.join(texts[:n])}." for n in range(len(texts), 0, -1)
    )
    return next((line for line in lines if len(line) <= PAGE_WIDTH), None)


def doubt_line(shares: Iterable[PeakShare | None]) -> str | None:
    """Returns what the `?` after a limit means, if any of these shares has one."""
    return _DOUBT if any(share and not share.explained for share in shares) else None


def _on_only_layer(share: PeakShare, word: str) -> str:
    if share.above_roof:
        return f"It is faster than the {word} peak for {share.roof.value} allows; --full says more."
    reached = f"{percent(share.share)} of the {word} peak"
    if share.host_bound:
        return f"On the GPU it reaches {reached}, but the host's launches limit the loop."
    if not share.explained:
        return f"It reaches {reached} for {share.roof.value}, so no peak explains its time."
    return f"It reaches {reached}, and is limited by {share.limit.value}."


def roofline_section(result: SweepResult, shapes: Mapping[Group, str]) -> list[Block]:
    """Returns the peaks, a table of every choice, and what it assumes. An old run has none."""
    if result.summary.peaks is None:
        return []
    table = [share_table(result, shapes)] if result.peak_shares else []
    return [
        Heading("Distance from the peak"),
        *peaks_paragraph(result.summary),
        *table,
        *share_remarks(result),
    ]


def peaks_paragraph(summary: Summary) -> list[Block]:
    """Returns a sentence that lists all the peaks that were measured, if any were."""
    texts = list(_peak_texts(summary.peaks, summary.peaks.arithmetic)) if summary.peaks else []
    subject = "The simulated GPU" if summary.simulated else "In this run the GPU"
    return [Paragraph(f"{subject} attained {listed(texts)}.")] if texts else []


def _peak_texts(peaks: Peaks, arithmetic: Sequence[Arithmetic]) -> Iterator[str]:
    for each in arithmetic:
        cudnn = f" on cuDNN {each.cudnn}" if each.cudnn and len(arithmetic) > 1 else ""
        yield f"{_rate_text(each.tflops)} at {elide(printable(each.precision), 40)}{cudnn}"
    for name, bandwidth in (("memory", peaks.memory), ("L2", peaks.l2)):
        if bandwidth:
            yield f"{three_figures(bandwidth.gbps)} GB/s in {name}"
    if peaks.launch_ns:
        yield f"{format_ns(peaks.launch_ns)} a launch"


def _rate_text(tflops: float) -> str:
    return f"{three_figures(tflops)} TFLOP/s"


def share_table(
    result: SweepResult, shapes: Mapping[Group, str], *, on_page: bool = False
) -> Table:
    """Returns a row for each choice. On a page the setting is a column, and otherwise a band."""
    shares = result.peak_shares
    scale = time_scale(min(share.time_ns, *share.least_ns.values()) for share in shares.values())
    keys = {group: key for key, group in enumerate(result.choices)}
    one_shape_each = len({(g.layer, g.geometry) for g in shares}) == len({g.layer for g in shares})
    with_shapes = on_page or not one_shape_each
    rows: list[Row] = []
    for setting, groups in partition(shares, lambda group: group.setting).items():
        if not on_page:
            rows.append(Band(setting_name(setting)))
        for group in groups:
            names = [Cell(group.layer), *([Cell(shapes[group])] if with_shapes else [])]
            figures = _figures(shares[group], scale)
            if on_page:
                cells = [*names, Cell(setting_name(setting)), *figures]
                rows.append(KeyedRow(cells, keys[group]))
            else:
                rows.append([*names, *figures])
    columns = [
        *text_columns("layer", *(["shape"] if with_shapes else [])),
        *(text_columns("setting") if on_page else []),
        *map(Column, ("conv", "arithmetic", "traffic", "launches")),
        *SHARE_COLUMNS,
    ]
    title = f"Each choice's time, and the least that each peak allows, {scale.unit}"
    return Table(title, columns, rows, _CAPTION, id="shares" if on_page else "")


def _figures(share: PeakShare, scale: TimeScale) -> list[Cell]:
    return [
        *(time_cell(time_ns, scale) for time_ns in (share.time_ns, *share.least_ns.values())),
        Cell(percent(share.share), Role.WARNING if share.above_roof else Role.PLAIN, share.share),
        Cell(_limit_text(share)),
    ]


def _limit_text(share: PeakShare) -> str:
    return "host launches" if share.host_bound else _marked(share.limit.value, share)


def share_remarks(result: SweepResult) -> list[Block]:
    """Returns what the shares assume, and why any is above 100% or missing."""
    remarked: dict[str, list[Group]] = {}
    for group, share in result.peak_shares.items():
        for text in _remarks_on(share):
            remarked.setdefault(text, []).append(group)
    rows = Counter(group.layer for group in result.peak_shares)
    texts = [
        f"{listed(_row_names(groups, rows), most=3)}: {text}." for text, groups in remarked.items()
    ]
    if missing := sum(map(bool, result.choices.values())) - len(result.peak_shares):
        texts.append(f"There is no share for {counted(missing, 'choice')}: {_why_missing(result)}.")
    return [Bullets([Paragraph(text) for text in texts])] if texts else []


def _row_names(groups: Sequence[Group], rows: Mapping[str, int]) -> Iterator[str]:
    """Names some rows of the table by their layers, given how many rows each layer has.

    If only some of a layer's rows are meant, each is named with its shape and setting.
    """
    for layer, own in partition(groups, lambda group: group.layer).items():
        name = elide(printable(layer), 40)
        if len(own) == rows[layer]:
            yield name
            continue
        for group in own:
            yield f"{name} ({format_shape(group.geometry.input)}; {setting_name(group.setting)})"


def _remarks_on(share: PeakShare) -> Iterator[str]:
    if share.above_roof:
        yield f"over 100%, since a peak is a measurement and no bound: {_ABOVE_ROOF[share.roof]}"
    if method := _method_text(share):
        yield f"the arithmetic is that of {method}, without the transforms themselves"
    if share.clocks_differ:
        yield "the GPU's clock was not the one at which the peaks were measured"


def _method_text(share: PeakShare) -> str | None:
    if tile := share.demand.winograd_tile:
        return f"Winograd with tiles of {format_shape(tile)} outputs"
    return "an FFT of each whole image" if share.demand.fft else None


def _lacks_a_peak(summary: Summary) -> bool:
    return any(note.startswith(NO_PEAK) for note in summary.notes)


def _why_missing(result: SweepResult) -> str:
    summary = result.summary
    if _lacks_a_peak(summary):
        return "some peaks could not be measured, and the run's notes say why"
    if summary.quick:
        return "a quick run times a convolution alone only with `sequence: [conv]`"
    return "the convolution could not be timed behind the gate, or its precision has no peak"


def share_columns(entry: Entry, summary: Summary) -> dict[str, Any]:
    """Returns one case's columns of summary.csv, which are empty where it has no share."""
    share = peak_share(entry, summary)
    return {
        "peak_share": share and share.share,
        "peak_roof": share and share.roof.value,
        "limited_by": share and share.limit.value,
        "attainable_ns": share and share.least_ns[share.roof],
        "method_flops": share and share.demand.operations,
        "traffic_bytes": share and share.demand.traffic_bytes,
    }


def roofline_chart(result: SweepResult, shapes: Mapping[Group, str]) -> dict[str, Any] | None:
    """Returns the roofs and points that roofline.js draws. A point's key is its group's place."""
    peaks, shares = result.summary.peaks, result.peak_shares
    if peaks is None or not shares:
        return None
    ceilings = dict.fromkeys(share.arithmetic for share in shares.values())
    slopes = ((Bottleneck.MEMORY.value, peaks.memory), (Bottleneck.L2.value, peaks.l2))
    return {
        "ceilings": [{"name": _ceiling_name(each), "tflops": each.tflops} for each in ceilings],
        "slopes": [
            {"name": f"{name}, {three_figures(each.gbps)} GB/s", "limit": name, "gbps": each.gbps}
            for name, each in slopes
            if each and each.gbps > 0
        ],
        "limits": [limit.value for limit in Bottleneck],
        "points": [
            {
                "layer": key,
                "intensity": shares[group].intensity,
                "tflops": shares[group].tflops,
                "limit": shares[group].limit.value,
                "explained": shares[group].explained,
                "lines": _hover_lines(
                    group, shapes[group], chosen_algorithm(choice), shares[group]
                ),
            }
            for key, (group, choice) in enumerate(result.choices.items())
            if choice and group in shares
        ],
    }


def _ceiling_name(peak: Arithmetic) -> str:
    cudnn = f" on cuDNN {peak.cudnn}" if peak.cudnn else ""
    return f"{peak.precision}{cudnn}, {_rate_text(peak.tflops)}"


def _hover_lines(group: Group, shape: str, algorithm: str, share: PeakShare) -> list[str]:
    method = _method_text(share)
    return [
        f"{elide(group.layer, 40)} {shape}",
        elide(setting_name(group.setting), 60),
        f"{algorithm}: {format_ns(share.time_ns)}, {_rate_text(share.tflops)}",
        *([f"counted as {method}"] if method else []),
        f"{percent(share.share)} of the peak for {share.roof.value}",
        f"limit: {_limit_text(share)}",
        *(["its tensors fit in L2"] if share.in_l2 else []),
    ]
