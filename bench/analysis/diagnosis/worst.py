"""Which cases of a sweep are most worth a diagnosis."""

from collections.abc import Sequence

from bench.analysis.diagnosis.conclude import ORIN_PAIR
from bench.analysis.groups import Entry, group_cases
from bench.model.summary import CaseRecord

FEW = 4


def worst_cases(records: Sequence[CaseRecord]) -> list[str]:
    """The ids of the case that loses most on each of the worst layers, and of one to contrast it.

    Layers with different names come before a second shape or setting of the same one.
    """
    timed = [
        sorted((each for each in group.entries if each.ok and each.stream), key=_loss, reverse=True)
        for group in group_cases(records)
    ]
    ranked = sorted(filter(None, timed), key=lambda entries: _loss(entries[0]), reverse=True)
    layers = [entries[0].record.layer for entries in ranked]
    order = sorted(range(len(ranked)), key=lambda index: layers.index(layers[index]) < index)
    chosen = [entry.record.id for index in order for entry in _with_contrast(ranked[index])]
    return chosen[:FEW]


def _loss(entry: Entry) -> float:
    """The share of a free-running iteration that queueing or a graph removes."""
    if entry.record.blocking_call:
        return 1.0
    paces = [pace.mean for pace in (entry.queued, entry.graph) if pace]
    return 1 - min(paces) / entry.stream.mean if paces and entry.stream else 0.0


def _with_contrast(entries: Sequence[Entry]) -> list[Entry]:
    """The worst, and the other algorithm of the Orin question or else the one that loses least."""
    worst = entries[0]
    others = [each for each in reversed(entries) if each.ran.algorithm != worst.ran.algorithm]
    partners = [each for each in others if {each.ran.algorithm, worst.ran.algorithm} == ORIN_PAIR]
    return [worst, *(partners or others)[:1]]
