"""What tables call shapes, settings, algorithms and statuses."""

from collections.abc import Sequence

from bench.analysis.groups import Entry, Group
from bench.model.axes import Setting
from bench.model.geometry import Geometry
from bench.model.summary import CaseRecord, Status
from bench.units import format_shape


def status_name(status: Status) -> str:
    """`over limit`."""
    return status.value.replace("_", " ")


def setting_name(setting: Setting) -> str:
    """`tf32, NCHW, conv+relu, NAME=value`."""
    always, unusual = setting.labels()
    return ", ".join((*always, *unusual))


def filter_name(geometry: Geometry) -> str:
    """`64 filters 3x3, pad 1`, leaving out what has its default."""
    parts = [f"{geometry.filters} filters {format_shape(geometry.kernel)}"]
    for name, sizes, default in (
        ("stride", geometry.stride, 1),
        ("pad", geometry.pad, 0),
        ("dilation", geometry.dilation, 1),
        ("groups", (geometry.groups,), 1),
    ):
        distinct = set(sizes)
        if distinct != {default}:
            parts.append(f"{name} {format_shape(distinct if len(distinct) == 1 else sizes)}")
    return ", ".join(parts)


def padding_name(record: CaseRecord) -> str:
    """`channels padded 3 → 4`, or nothing if cuDNN was given the layer as it is."""
    counts = (
        ("channels", record.input[1], record.padded_channels),
        ("filters", record.filters, record.padded_filters),
    )
    return ", ".join(f"{name} padded {own} → {run}" for name, own, run in counts if run)


def with_padding(name: str, group: Group) -> str:
    """The name of a shape, followed by any padding."""
    padding = padding_name(group.entries[0].record)
    return f"{name} ({padding})" if padding else name


def shape_names(ladder: Sequence[Group]) -> dict[Group, str]:
    """Each rung's input, with the parts of its filter that vary if inputs alone are ambiguous."""
    inputs = {rung: format_shape(rung.geometry.input) for rung in ladder}
    if len(set(inputs.values())) == len(ladder):
        return {rung: with_padding(name, rung) for rung, name in inputs.items()}
    parts = {rung: rung.geometry.filter_label.split("-") for rung in ladder}
    shared = set.intersection(*map(set, parts.values()))
    return {
        rung: with_padding(
            " ".join((inputs[rung], *(part for part in parts[rung] if part not in shared))), rung
        )
        for rung in ladder
    }


def algorithm_name(entry: Entry) -> str:
    """What really ran, with its math type if that is not the precision's own."""
    name = entry.ran.algorithm
    return name if entry.ran.math is entry.record.math else f"{name} ({entry.ran.math.value} math)"


def row_name(entry: Entry) -> str:
    """`GEMM`, or `heuristic → GEMM`."""
    if entry.delegated and entry.record.resolved:
        return f"{entry.record.algorithm} → {algorithm_name(entry)}"
    return algorithm_name(entry)
