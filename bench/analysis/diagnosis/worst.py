"""Picks the cases of a sweep that are most worth a diagnosis."""

from collections.abc import Sequence

from bench.analysis.diagnosis.conclude import ORIN_PAIR
from bench.analysis.groups import Entry, group_cases
from bench.model.figure import lost_share
from bench.model.summary import CaseRecord

FEW = 4


def worst_cases(records: Sequence[CaseRecord]) -> list[str]:
    """Returns the ids of the few cases that lose most, each with a case to contrast it with.

    A layer's second shape or setting is taken only after the worst case of every other layer.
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
    """Returns the share of a free-running iteration that queueing or a graph removes."""
    if entry.record.blocking_call:
        return 1.0
    paces = [pace.mean for pace in (entry.queued, entry.graph) if pace]
    return lost_share(entry.stream.mean, min(paces)) if paces and entry.stream else 0.0


def _with_contrast(entries: Sequence[Entry]) -> list[Entry]:
    """Returns a layer's worst case, and a case of another algorithm if it has one.

    IMPLICIT_GEMM and IMPLICIT_PRECOMP_GEMM go together. Otherwise it is the case that loses least.
    """
    worst = entries[0]
    others = [each for each in reversed(entries) if each.ran.algorithm != worst.ran.algorithm]
    partners = [each for each in others if {each.ran.algorithm, worst.ran.algorithm} == ORIN_PAIR]
    return [worst, *(partners or others)[:1]]
