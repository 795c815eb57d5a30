"""How far the ticks of the event clock can have moved a case's figures.

Repeats can agree closely and still be off together, so this sets a floor on their noise.
"""

from math import sqrt

from bench.model.axes import Cache
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Pass, PassRecord

# Standard deviations, in ticks. One interval reads either of two neighbouring multiples of the
# tick. A median or a percentile stays on one of them, however many launches there are.
_ONE_INTERVAL = 0.5
_ONE_STEP = 1 / sqrt(12)
_PACES = {Figure.STREAM: Pass.STREAM, Figure.QUEUED: Pass.QUEUED, Figure.GRAPH: Pass.GRAPH}
_NOT_RUN = PassRecord()


def tick_ns(record: CaseRecord) -> int:
    """Returns the tick that the case was measured with, or 0 if none was recorded."""
    return max((repeat.tick_ns or 0 for repeat in record.repeats), default=0)


def errors_in_ticks(record: CaseRecord) -> dict[Figure, float]:
    """Returns the standard error of each figure's mean that ticks cause.

    The launches of a block can all start at the same point of a tick, so only blocks count as
    independent. The first repeat stands for all, since they share their sampling.
    """
    if not record.repeats:
        return {}
    first, repeats = record.repeats[0], len(record.repeats)
    errors = {Figure.GAP_P50: _ONE_STEP, Figure.GAP_P99: _ONE_STEP, Figure.CONV: _ONE_STEP}
    if first.tick_ns is None:
        return errors  # With no tick known, `conv_ns` is a median or no better than one.
    if (blocks := first.passes.get(Pass.QUEUED_LAUNCHES, _NOT_RUN).blocks) > 0:
        errors[Figure.CONV] = _ONE_INTERVAL / sqrt(blocks * repeats)
        errors[Figure.DEVICE_GAP] = errors[Figure.CONV] * sqrt(len(record.sequence))
    for figure, name in _PACES.items():
        ran = first.passes.get(name, _NOT_RUN)
        if ran.blocks > 0 and ran.iterations > 0:
            # A warm block has two events in all, and a cold one has two for each iteration.
            shared_by = 1 if record.cache is Cache.COLD else ran.iterations / ran.blocks
            errors[figure] = _ONE_INTERVAL / sqrt(ran.blocks * repeats) / shared_by
    return errors
