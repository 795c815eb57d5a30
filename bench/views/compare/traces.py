"""Shows the comparison of two traces as a document, and as JSON."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from bench.analysis.comparison.result import Verdict
from bench.analysis.comparison.traces import (
    TraceComparison,
    TraceSide,
)
from bench.render.document import Bullets, Cell, Column, NextStep, Paragraph, Role, Table
from bench.render.numbers import MISSING, percent, times
from bench.render.screen import Part, closing, elastic_table
from bench.text import counted, elide, in_words
from bench.trace.explanation import FindingKind
from bench.units import format_ns
from bench.views.explain.document import SIMULATED
from bench.views.explain.predictions import finding_title
from bench.views.explain.tables import KIND_NAMES

K = TypeVar("K")

_ROLES = {
    Verdict.SLOWER: Role.BAD,
    Verdict.FASTER: Role.GOOD,
    Verdict.UNCHANGED: Role.STRONG,
    Verdict.INCONCLUSIVE: Role.STRONG,
}
_NAME_WIDTH = 60


def trace_comparison_parts(
    comparison: TraceComparison, steps: Sequence[NextStep] = ()
) -> list[Part]:
    """Returns the parts of the screen: the change of pace, the findings, and the tables."""
    old, new = comparison.old, comparison.new
    unit = " per step" if comparison.per_step else ""
    mark = " (SIMULATED)" if old.explanation.simulated else ""
    idle = _table(f"Idle time{unit} by cause{mark}", "cause", old.causes_ns, new.causes_ns, _value)
    busy = _table(
        f"Busy time{unit} by kind{mark}", "kind", old.kinds_ns, new.kinds_ns, KIND_NAMES.__getitem__
    )
    return [
        Paragraph(_headline(comparison), _ROLES[comparison.verdict]),
        Bullets(list(_notes(comparison))),
        elastic_table(idle, "cause"),
        elastic_table(busy, "kind"),
        *closing(steps),
    ]


def trace_comparison_data(comparison: TraceComparison, passed: bool) -> dict[str, Any]:
    """Returns what `compare --json` prints for two traces."""
    old, new = comparison.old, comparison.new
    total = {"old_ns": old.time.mean, "new_ns": new.time.mean, "ratio": _ratio(comparison)}
    return {
        "verdict": comparison.verdict,
        "passed": passed,
        "simulated": old.explanation.simulated,
        "per_step": comparison.per_step,
        "totals": [total],
        "old": _side_data(old),
        "new": _side_data(new),
        "findings": {"came": comparison.came, "went": comparison.went, "stayed": comparison.stayed},
    }


def _side_data(side: TraceSide) -> dict[str, Any]:
    return {
        "name": side.name,
        "device": side.device,
        "step": side.step,
        "time_ns": side.time.mean,
        "noise_ns": side.time.noise,
        "causes": side.causes_ns,
        "busy_by_kind": side.kinds_ns,
    }


def _value(key: Any) -> str:
    return in_words(key.value)


def _ratio(comparison: TraceComparison) -> float:
    return max(1, comparison.new.time.mean) / max(1, comparison.old.time.mean)


def _headline(comparison: TraceComparison) -> str:
    ratio = _ratio(comparison)
    subject = "A step" if comparison.per_step else "The whole trace"
    went = f"{subject} went from {_time(comparison.old)} to {_time(comparison.new)}"
    change = f"{times(ratio)} slower" if ratio > 1 else f"{times(1 / ratio)} faster"
    if comparison.verdict is Verdict.UNCHANGED:
        return f"{went}: the same, to within {percent(comparison.threshold)}."
    if comparison.verdict is not Verdict.INCONCLUSIVE:
        return f"{went}: {change}."
    seems = f"{went}: {change}" if round(ratio, 2) != 1 else went
    if comparison.unlike:
        return f"{seems}, but the two may not hold the same work."
    if comparison.per_step and seems == went:
        change = percent(comparison.threshold)
        return f"{went}, but the steps vary too much to rule out a change of {change}."
    if comparison.per_step:
        return f"{seems}, but the steps vary too much to be sure."
    return f"{seems}, with no error bar."


def _time(side: TraceSide) -> str:
    noise = (
        "" if side.time.noise is None else f" ±{percent(side.time.noise / max(1, side.time.mean))}"
    )
    return format_ns(side.time.mean) + noise


def _notes(comparison: TraceComparison) -> Iterator[Paragraph]:
    if comparison.old.explanation.simulated:
        yield Paragraph(SIMULATED, Role.WARNING)
    for label, side in (("Old", comparison.old), ("New", comparison.new)):
        yield Paragraph(f"{label}: {elide(side.name, _NAME_WIDTH)}, {_described(side)}")
    if comparison.per_step:
        yield Paragraph(
            "± is the 95% interval over each recording's own steps. It leaves out what differs "
            "from one run of a program to the next."
        )
    else:
        yield Paragraph(
            "These are single recordings, and they do not both hold repeated steps. For an error "
            "bar, record three steps or more in each.",
            Role.WARNING,
        )
    yield from _findings("Findings that went", comparison.went, Role.GOOD)
    yield from _findings("Findings that came", comparison.came, Role.WARNING)
    yield from _findings("Findings in both", comparison.stayed, Role.PLAIN)


def _described(side: TraceSide) -> str:
    (usage,) = (each for each in side.explanation.devices if each.id == side.device)
    gpu = f"GPU {usage.id}" + (f" ({elide(usage.name, _NAME_WIDTH)})" if usage.name else "")
    kernels = counted(side.kernels, "kernel")
    if side.step is None:
        return f"{gpu}, {kernels}"
    marked = f" ('{elide(side.step.range, 40)}')" if side.step.range else ""
    return f"{gpu}, {counted(side.step.count, 'step')}{marked} of {kernels}"


def _findings(title: str, kinds: Sequence[FindingKind], role: Role) -> Iterator[Paragraph]:
    if kinds:
        yield Paragraph(f"{title}: {'; '.join(map(finding_title, kinds))}.", role)


def _table(
    title: str,
    heading: str,
    old_ns: Mapping[K, float],
    new_ns: Mapping[K, float],
    name: Callable[[K], str],
) -> Table:
    """Returns two sets of times side by side: their totals, and then the largest changes first."""
    pairs = {name(key): (old_ns.get(key, 0), new_ns.get(key, 0)) for key in {**old_ns, **new_ns}}
    ranked = sorted(pairs.items(), key=lambda item: -abs(item[1][1] - item[1][0]))
    rows = [_row("all", sum(old_ns.values()), sum(new_ns.values()), Role.STRONG)]
    rows += (_row(label, *pair, Role.PLAIN) for label, pair in ranked)
    return Table(title, [Column(heading, False), *map(Column, ("old", "new", "change"))], rows)


def _row(label: str, old_ns: float, new_ns: float, role: Role) -> list[Cell]:
    figures = [format_ns(each) if each else MISSING for each in (old_ns, new_ns)]
    change_ns = round(new_ns - old_ns)
    change = f"{'+' if change_ns > 0 else ''}{format_ns(change_ns)}" if change_ns else MISSING
    return [Cell(text, role) for text in (label, *figures, change)]
