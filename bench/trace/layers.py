"""Finds the convolution layers that take most of a GPU's time, where a trace names them."""

import numpy as np

from bench.model.columns import NONE, Ints, pick, rows_where, sums
from bench.trace.analysis import Analysis
from bench.trace.devices import LISTED, top
from bench.trace.explanation import LayerTime
from bench.trace.ranges import innermost_rows


def costliest_layers(analysis: Analysis, busy_ns: Ints, device: int) -> list[LayerTime]:
    """Returns the layers by the busy time of all that their operators launched, largest first."""
    linked, layers, names = analysis.linked, analysis.timeline.layers, analysis.timeline.names
    if not len(layers):
        return []
    ops = rows_where((linked.ops.device == device) & analysis.counted & linked.has_launch)
    spans = (linked.called_ns[ops], linked.submitted_ns[ops])
    rows = innermost_rows(linked, layers, np.ones(len(layers), bool), linked.launch[ops], *spans)
    ops, rows = ops[rows != NONE], rows[rows != NONE]
    totals_ns = sums(pick(layers.name, rows), busy_ns[ops], len(names))
    calls = np.bincount(layers.name[np.unique(rows)], minlength=len(names))
    complete = set(layers.name[layers.complete == 1].tolist())
    return [
        LayerTime(names[code], int(totals_ns[code]), int(calls[code]), code in complete)
        for code in top(totals_ns, LISTED).tolist()
    ]
