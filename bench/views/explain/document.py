"""Shows an explanation as a document: the verdict, the findings, then the figures behind them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.invocation import command
from bench.render.document import (
    Bullets,
    Document,
    Lines,
    NextStep,
    NextSteps,
    Paragraph,
    Role,
    Table,
)
from bench.render.screen import (
    SCREEN_LINES,
    Elastic,
    Part,
    closing,
    elastic_list,
    fit,
    more,
    optional,
    whole,
)
from bench.selection import short_pattern
from bench.text import counted, elide
from bench.trace.analysis import Analysis
from bench.trace.explain import HEALTHY_IDLE_SHARE
from bench.trace.explanation import ASKED, DeviceUsage, Explanation, FindingKind, TraceFinding
from bench.trace.places import time_slices
from bench.units import format_moments, format_ns
from bench.views.explain import predictions, tables
from bench.views.picture.text import sparkline

TOP = 3  # rows of each list that fit one screen
MOST_ROWS = 50  # An explanation holds no more gaps, ranges or pairs than this.

SIMULATED = "SIMULATED: every number here is made up, and says nothing about a real GPU."
_HARMLESS = (FindingKind.DEEP_QUEUE,)
_LONGEST_CASE = 300
_GLANCE_WIDTH = 45  # which leaves room for the key
_GLYPHS = np.array(list("█~_·"))
_KEY = "█ busy, ~ host late, _ other idle"


@dataclass(frozen=True)
class Extras:
    """What only the command line can add to a document."""

    picture: Sequence[Paragraph] = ()  # the lines of `trace_glance`
    steps: Sequence[NextStep] = ()
    asked: bool = False  # whether --without or --faster was given
    run: Path = Path("RUN")  # how commands name the run whose case is explained


NO_EXTRAS = Extras()


def explain_document(
    explanation: Explanation, name: str, top: int = TOP, extras: Extras = NO_EXTRAS
) -> Document:
    """Returns the document about the trace called `name`, with `top` rows in each list."""
    return whole(_parts(explanation, name, top, extras))


def explain_screen(
    explanation: Explanation, name: str, extras: Extras, lines: int = SCREEN_LINES
) -> Document:
    """Returns the document with `TOP` rows in each list, or fewer if it would not fit a screen."""
    return fit(_parts(explanation, name, TOP, extras), lines)


def _parts(explanation: Explanation, name: str, top: int, extras: Extras) -> list[Part]:
    parts: list[Part] = [
        Lines(list(answer_lines(explanation, extras.asked))),
        _sources(explanation, name, extras.picture),
    ]
    if findings := len(explanation.findings[:top]):
        parts.append(
            Elastic(lambda count: [Bullets(list(_findings(explanation, count)))], findings, least=2)
        )

    timed = explanation.idlest_first if explanation.has_activity else []
    detailed = timed if top > TOP else timed[:1]
    for device in detailed:
        marks = [f"GPU {device.id}"] * (len(timed) > 1) + ["SIMULATED"] * explanation.simulated
        parts += _tables(explanation, device, top, marks)
    notes = list(_notes(explanation, detailed, len(timed) - len(detailed)))
    parts.append(elastic_list(Bullets(notes), "note"))
    return [*parts, _other_cases(explanation, extras.run, top), *closing(extras.steps)]


def _other_cases(explanation: Explanation, run: Path, top: int) -> Elastic:
    """Returns the commands that explain a run's other cases, the worst first."""
    others = explanation.other_cases
    ids = [explanation.case or "", *others]
    steps = [
        NextStep(
            f"Other case {number:,} of {len(others):,}",
            command("explain", run, "--only", short_pattern(case_id, ids)),
        )
        for number, case_id in enumerate(others[:top], 1)
    ]
    return Elastic(lambda count: [NextSteps(steps[:count])] if count else [], len(steps))


def answer_lines(explanation: Explanation, asked: bool) -> Iterator[Paragraph]:
    """Yields the answer to any question that was asked, the verdict, and the gain of every fix."""
    device = predictions.subject_of(explanation)
    if device and (what_if := device.replay.of(ASKED)):
        result = predictions.result_sentence(device, what_if)
        yield Paragraph(f"{result} That assumes that {what_if.assumes}.", Role.STRONG)
    elif asked:
        reason = device.replay.reason if device else "The trace holds no GPU work."
        yield Paragraph(f"Your question cannot be answered. {reason}", Role.WARNING)
    yield Paragraph(explanation.verdict, Role.STRONG)
    if device and (together := predictions.together_sentence(device)):
        yield Paragraph(together, Role.STRONG)


def _tables(
    explanation: Explanation, device: DeviceUsage, top: int, marks: list[str]
) -> Iterator[Part]:
    """Yields a device's tables. Those of its busy time come first if it is seldom idle."""
    idle = [_marked(table, marks) for table in tables.device_tables(explanation, device, top)]
    # The causes add up to the idle time, so none of their rows can go.
    causes = [replace(optional(table), least=1) for table in idle[:1]]
    busy: list[Part] = []
    if device.busy_by_kind:
        busy.append(
            Elastic(
                lambda count: [_marked(tables.kind_table(device, count), marks)] if count else [],
                len(device.busy_by_kind),
                least=2 if device.idle_share > HEALTHY_IDLE_SHARE else len(device.busy_by_kind),
            )
        )
    if device.layers:
        busy.append(replace(_ranking(_marked(tables.layer_table(device, top), marks)), least=1))
    yield from (*causes, *busy) if device.idle_share > HEALTHY_IDLE_SHARE else (*busy, *causes)
    yield from map(_ranking, idle[1:])


def _sources(explanation: Explanation, name: str, picture: Sequence[Paragraph]) -> Elastic:
    """Returns the lines on the file, its GPUs and its cautions. The idlest GPUs stay longest."""
    subject = f", case {elide(explanation.case, _LONGEST_CASE)}" if explanation.case else ""
    devices = explanation.devices if explanation.has_activity else []
    idlest = sorted(devices, key=lambda device: -device.idle_share)
    cautions = explanation.cautions

    def show(count: int) -> Document:
        lines = [Paragraph(SIMULATED, Role.WARNING)] if explanation.simulated else []
        lines.append(Paragraph(f"{name}: {explanation.source}{subject}"))
        lines += (Paragraph(_device_line(each)) for each in devices if each in idlest[:count])
        if hidden := devices[count:]:
            lines.append(Paragraph(more(len(hidden), "GPU"), Role.MUTED))
        lines += picture
        lines += _replay_lines(explanation)
        lines += (Paragraph(caution, Role.WARNING) for caution in cautions[:count])
        if unsaid := cautions[count:]:
            lines.append(Paragraph(more(len(unsaid), "caution"), Role.WARNING))
        return [Bullets(lines)]

    return Elastic(show, max(len(devices), len(cautions)), least=TOP)


def _replay_lines(explanation: Explanation) -> Iterator[Paragraph]:
    """Yields what a step is and what the predictions rest on, if there is anything to predict."""
    device = predictions.subject_of(explanation)
    if device and (device.replay.what_if or not device.replay.trusted):
        replay = predictions.replay_sentence(explanation, device)
        yield Paragraph(" ".join(filter(None, (predictions.step_sentence(device), replay))))
    elif device and device.step:
        step = predictions.step_sentence(device)
        yield Paragraph(f"{step} Their mean is {format_ns(device.step.mean_ns)}.")


def _ranking(table: Table) -> Elastic:
    """Returns a table of the largest few of something, which can do with fewer still."""
    return Elastic(
        lambda count: [replace(table, rows=table.rows[:count])] if count else [],
        len(table.rows),
        least=0,
    )


def trace_glance(explanation: Explanation, analysis: Analysis) -> list[Paragraph]:
    """Draws the idlest GPU's whole trace in two lines of text.

    Each character stands for a slice of time. The first line shows what took most of the slice,
    and the second how idle the GPU was in it.
    """
    idlest = next((each for each in explanation.idlest_first if each.idle_ns), None)
    if idlest is None:
        return []
    slices = time_slices(analysis, int(idlest.id), _GLANCE_WIDTH)
    left_out = slices.counted_ns == 0
    line = _GLYPHS[np.argmax([slices.busy_ns, slices.late_ns, slices.other_idle_ns, left_out], 0)]
    key = _KEY + (", · left out" if left_out.any() else "")
    shares = sparkline(slices.idle_shares, _GLANCE_WIDTH, high=1.0)
    ends_ns = (slices.span.start_ns, slices.span.end_ns)
    span = " to ".join(format_moments([each - explanation.origin_ns for each in ends_ns]))
    return [
        Paragraph(f"GPU  {''.join(line)} {key}"),
        Paragraph(f"idle {shares} 0 to 100%, from {span}"),
    ]


def _marked(table: Table, marks: list[str]) -> Table:
    return replace(table, title=f"{table.title} ({', '.join(marks)})") if marks else table


def _device_line(device: DeviceUsage) -> str:
    counts = [counted(device.kernels, "kernel")]
    if device.memcpys:
        counts.append(counted(device.memcpys, "copy", "copies"))
    for count, noun in ((device.memsets, "memset"), (device.graph_launches, "graph")):
        if count:
            counts.append(counted(count, noun))
    if device.span_ns is None:
        return f"All GPUs: {', '.join(counts)}"
    name = f" ({device.name})" if device.name else ""
    return (
        f"GPU {device.id}{name}: busy {format_ns(device.busy_ns or 0)}, "
        f"idle {format_ns(device.idle_ns or 0)} in {counted(device.gap_count or 0, 'gap')}; "
        + ", ".join(counts)
    )


def _findings(explanation: Explanation, top: int) -> Iterator[Paragraph]:
    device = predictions.subject_of(explanation)
    for finding in explanation.findings[:top]:
        role = Role.MUTED if finding.kind in _HARMLESS else Role.PLAIN
        evidence = f"{finding.message} Remedy: {finding.remedy}"
        if device and (what_if := predictions.prediction_of(explanation, finding)):
            result = predictions.result_sentence(device, what_if)
            yield Paragraph(f"{result} {evidence} Assumes: {what_if.assumes}.", role)
        else:
            yield Paragraph(f"{predictions.finding_title(finding.kind)}: {evidence}", role)
    if rest := explanation.findings[top:]:
        titles = (_short_title(explanation, finding) for finding in rest)
        yield Paragraph(f"Also: {'; '.join(titles)}. See --full for these.")


def _short_title(explanation: Explanation, finding: TraceFinding) -> str:
    device = predictions.subject_of(explanation)
    if device and (what_if := predictions.prediction_of(explanation, finding)):
        return f"{what_if.change} ({predictions.gain(device, what_if)})"
    return predictions.finding_title(finding.kind)


def _notes(
    explanation: Explanation, detailed: list[DeviceUsage], hidden: int
) -> Iterator[Paragraph]:
    for device in detailed:
        if line := tables.launch_line(device):
            yield Paragraph(f"GPU {device.id}: {line}" if len(explanation.devices) > 1 else line)
    if hidden:
        yield Paragraph("The tables are of the idlest GPU. --full shows every GPU.", Role.MUTED)
    if explanation.cannot_show and explanation.devices:
        yield Paragraph(
            f"This trace cannot show: {'; '.join(explanation.cannot_show)}.", Role.MUTED
        )
