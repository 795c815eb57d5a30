"""`--threshold [FIGURE=]PERCENT`."""

from collections.abc import Sequence

from bench.analysis.comparison.samples import JUDGED
from bench.errors import InputError
from bench.model.figure import Figure
from bench.text import quote, suggest

LARGEST_PERCENT = 10_000


def parse_thresholds(arguments: Sequence[str]) -> dict[Figure, float]:
    """Shares by figure. A figure's own threshold outranks one for all, whatever their order."""
    by_label = {figure.label: figure for figure in JUDGED}
    general: dict[Figure, float] = {}
    particular: dict[Figure, float] = {}
    for argument in arguments:
        name, _, number = argument.rpartition("=")
        label = name.strip().lower().removesuffix("_ns")
        if not label:
            general = dict.fromkeys(JUDGED, _share(number))
        elif label in by_label:
            particular[by_label[label]] = _share(number)
        else:
            raise InputError(
                f"--threshold knows no figure {quote(name)}. {suggest(name, by_label)}"
            )
    return general | particular


def _share(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent <= LARGEST_PERCENT:
        raise InputError(
            f"--threshold takes a percentage from 0 to {LARGEST_PERCENT:,}, and {quote(text)} is "
            "none. Write 5, 5% or cold=20%."
        )
    return percent / 100
