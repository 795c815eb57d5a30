"""An explanation as a document: the verdict, the findings, then the figures behind them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.render.document import Block, Bullets, Document, Paragraph, Role, Table
from bench.render.numbers import percent
from bench.text import counted, listed
from bench.trace.explanation import DeviceUsage, Explanation, FindingKind, TraceFinding
from bench.units import format_ns
from bench.views.explain import tables

TOP = 3  # rows of each list that fit one screen

_SIMULATED = "SIMULATED: every number here is made up, and says nothing about a real GPU."
_HARMLESS = (FindingKind.DEEP_QUEUE,)


def explain_document(
    explanation: Explanation, name: str, top: int = TOP, picture: Sequence[Paragraph] = ()
) -> Document:
    """`name` is the input's, `top` the length of each list, and `picture` for a terminal."""
    blocks: list[Block] = [Paragraph(explanation.verdict, Role.STRONG)]
    subject = f", case {explanation.case}" if explanation.case else ""
    lines = [Paragraph(_SIMULATED, Role.WARNING)] if explanation.simulated else []
    lines.append(Paragraph(f"{name}: {explanation.source}{subject}"))
    empty = any(finding.kind is FindingKind.NO_GPU_ACTIVITY for finding in explanation.findings)
    devices = [] if empty else explanation.devices
    lines += (Paragraph(_device_line(device)) for device in devices)
    lines += picture
    lines += (Paragraph(caution, Role.WARNING) for caution in explanation.cautions)
    blocks.append(Bullets(lines))
    if explanation.findings:
        blocks.append(Bullets(list(_findings(explanation, top))))

    timed = [device for device in devices if device.span_ns is not None]
    timed.sort(key=lambda device: -(device.idle_ns or 0) / (device.span_ns or 1))
    detailed = timed if top > TOP else timed[:1]
    for device in detailed:
        marks = [f"GPU {device.id}"] * (len(timed) > 1) + ["SIMULATED"] * explanation.simulated
        blocks += (
            _marked(table, marks) for table in tables.device_tables(explanation, device, top)
        )
    notes = list(_notes(explanation, detailed, len(timed) - len(detailed), top))
    return [*blocks, Bullets(notes)] if notes else blocks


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
    idle_ns = sum(device.idle_ns or 0 for device in explanation.devices)
    for finding in explanation.findings[:top]:
        role = Role.MUTED if finding.kind in _HARMLESS else Role.PLAIN
        cost = f", {percent(finding.cost_ns / idle_ns)} of idle time" if finding.cost_ns else ""
        yield Paragraph(
            f"{_title(finding, cost)}: {finding.message} Remedy: {finding.remedy}", role
        )
    if rest := explanation.findings[top:]:
        yield Paragraph(
            f"Also: {', '.join(_title(finding) for finding in rest)}. Raise --top for these."
        )


def _title(finding: TraceFinding, share: str = "") -> str:
    cost = f" ({format_ns(finding.cost_ns)}{share})" if finding.cost_ns else ""
    return finding.kind.value + cost


def _notes(
    explanation: Explanation, detailed: list[DeviceUsage], hidden: int, top: int
) -> Iterator[Paragraph]:
    for device in detailed:
        if line := tables.launch_line(device):
            yield Paragraph(f"GPU {device.id}: {line}" if len(explanation.devices) > 1 else line)
    if hidden:
        yield Paragraph("The tables are of the idlest GPU. --top 10 shows every GPU.", Role.MUTED)
    if others := explanation.other_cases:
        yield Paragraph(f"Other cases, for --only: {listed(others, most=top)}.", Role.MUTED)
    if explanation.cannot_show and explanation.devices:
        yield Paragraph(
            f"This trace cannot show: {'; '.join(explanation.cannot_show)}.", Role.MUTED
        )
