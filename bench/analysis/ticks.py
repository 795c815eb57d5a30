"""How far the ticks of the event clock can have moved a case's figures.

Repeats can agree closely and still be off together, so this sets a floor on their noise.
"""

from math import sqrt

from bench.model.case import Cache
from bench.model.summary import CaseRecord, Pass, PassRecord

# Standard deviations, in ticks. One interval reads either of two neighbouring multiples of the
# tick. A median or a percentile stays on one of them, however many launches there are.
_ONE_INTERVAL = 0.5
_ONE_STEP = 1 / sqrt(12)
_PACES = {"stream_ns": Pass.STREAM, "queued_ns": Pass.QUEUED, "graph_ns": Pass.GRAPH}
_NOT_RUN = PassRecord()


def tick_ns(record: CaseRecord) -> int:
    """Returns the tick that the case was measured with, or 0 if none was recorded."""
    return max((repeat.tick_ns or 0 for repeat in record.repeats), default=0)


def errors_in_ticks(record: CaseRecord) -> dict[str, float]:
    """Returns the standard error of each figure's mean that ticks cause, by field of `Repeat`.

    The launches of a block can all start at the same point of a tick, so only blocks count as
    independent. The first repeat stands for all, since they share their sampling.
    """
    if not record.repeats:
        return {}
    first, repeats = record.repeats[0], len(record.repeats)
    errors = {"gap_p50_ns": _ONE_STEP, "gap_p99_ns": _ONE_STEP, "conv_ns": _ONE_STEP}
    if first.tick_ns is None:
        return errors  # With no tick known, `conv_ns` is a median or no better than one.
    if (blocks := first.passes.get(Pass.QUEUED_LAUNCHES, _NOT_RUN).blocks) > 0:
        errors["conv_ns"] = _ONE_INTERVAL / sqrt(blocks * repeats)
        errors["device_gap_ns"] = errors["conv_ns"] * sqrt(len(record.sequence))
    for field, name in _PACES.items():
        ran = first.passes.get(name, _NOT_RUN)
        if ran.blocks > 0 and ran.iterations > 0:
            # A warm block has two events in all, and a cold one has two for each iteration.
            shared_by = 1 if record.cache is Cache.COLD else ran.iterations / ran.blocks
            errors[field] = _ONE_INTERVAL / sqrt(ran.blocks * repeats) / shared_by
    return errors
