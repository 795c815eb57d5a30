"""Every gap as a row of CSV."""

from collections.abc import Iterator

from bench.model.columns import NONE
from bench.render.spreadsheet import render_csv
from bench.trace.analysis import Analysis
from bench.trace.drains import DRAINS
from bench.trace.explanation import GapCause
from bench.trace.names import kernel_label

GAPS_CSV_START = b"simulated,device,start_ns,"  # how an earlier output is recognised
_CHUNK_ROWS = 10_000


def gaps_csv(analysis: Analysis) -> Iterator[bytes]:
    """The file in pieces, since there may be millions of gaps."""
    titles = list(_columns(analysis, slice(0)))
    yield (",".join(titles) + "\n").encode()
    for first in range(0, len(analysis.gaps), _CHUNK_ROWS):
        columns = _columns(analysis, slice(first, first + _CHUNK_ROWS)).values()
        rows = [dict(zip(titles, row, strict=True)) for row in zip(*columns, strict=True)]
        yield render_csv(rows).partition("\n")[2].encode()


def _columns(analysis: Analysis, rows: slice) -> dict[str, list[object]]:
    gaps, names, ops = analysis.gaps, analysis.timeline.names, analysis.linked.ops
    start_ns, credited = gaps.start_ns[rows], analysis.credits
    causes = {cause: each[rows].tolist() for cause, each in analysis.causes.items()}
    drains = zip(credited.kind[rows], credited.time_ns[rows], strict=True)
    return {
        "simulated": [analysis.timeline.source.simulated] * len(start_ns),
        "device": gaps.device[rows].tolist(),
        "start_ns": start_ns.tolist(),
        "duration_ns": (gaps.end_ns[rows] - start_ns).tolist(),
        "before": [kernel_label(names[code]) for code in ops.name[gaps.before[rows]].tolist()],
        "after": [kernel_label(names[code]) for code in ops.name[gaps.after[rows]].tolist()],
        "range": [None if code == NONE else names[code] for code in analysis.range[rows].tolist()],
        "drained_by": [DRAINS[kind].value if time_ns else None for kind, time_ns in drains],
        "drained_ns": credited.time_ns[rows].tolist(),
        **{f"{cause.value}_ns": causes.get(cause, [0] * len(start_ns)) for cause in GapCause},
    }
