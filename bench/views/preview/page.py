"""Builds the page of a preview."""

from dataclasses import replace

from bench.analysis.preview import Pick, Preview
from bench.render.html import Frame, render_page
from bench.views.preview import wording
from bench.views.preview.document import PreviewReport

# The chart's series, each with its colour in the style sheet.
_TENSOR_CORES = ("Tensor Cores", "green")
_OTHER = ("no Tensor Cores", "orange")
_NONE = ("no engine", "vermilion")
_UNCERTAIN = ("not certain", "grey")


def preview_page(preview: Preview) -> bytes:
    """Returns a page with the answer, a chart of the arithmetic, and every table."""
    report = PreviewReport(preview)
    changes = [
        replace(
            report.changes(upgrade, knobs=True),
            title=f"From {upgrade.old} to {upgrade.new}",
            id=f"changes-{number}",
            facets=["change"],
        )
        for number, upgrade in enumerate(preview.upgrades)
        if upgrade.changes
    ]
    picks = [
        replace(
            report.picks(label, knobs=True),
            title=f"cuDNN {label}",
            id=f"picks-{number}",
            facets=["kind"],
        )
        for number, label in enumerate(preview.picks)
    ]
    frame = Frame(
        "views/preview/page.html",
        wording.title(preview),
        [wording.limits(preview)],
        simulated=False,
        scripts=["views/preview/page.js"],
    )
    return render_page(
        frame,
        _chart_data(preview),
        answer=report.answer(),
        attention=report.attention(),
        changes=changes,
        picks=picks,
    )


def _chart_data(preview: Preview) -> dict[str, object]:
    series = []
    for kind in (_TENSOR_CORES, _OTHER, _NONE, _UNCERTAIN):
        shares = [
            preview.share(pick.case for pick in picks if _series_of(pick) == kind)
            for picks in preview.picks.values()
        ]
        if any(shares):
            series.append({"name": kind[0], "colour": kind[1], "shares": shares})
    return {"cudnns": list(preview.picks), "series": series}


def _series_of(pick: Pick) -> tuple[str, str]:
    if not pick.certain:
        return _UNCERTAIN
    if pick.place is None:
        return _NONE
    return _TENSOR_CORES if pick.place.uses_tensor_cores else _OTHER
