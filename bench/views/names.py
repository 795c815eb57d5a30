"""What tables call shapes, settings, algorithms and statuses."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bench.analysis.groups import Entry, Group
from bench.analysis.sweep import SweepResult
from bench.model.axes import Setting
from bench.model.geometry import Geometry
from bench.model.summary import FAULTS, CaseRecord, Status
from bench.render.document import Role
from bench.text import elide
from bench.trace.names import demangle, helper_role
from bench.units import format_shape

_LONGEST_NAME = 200
_ENVIRONMENT = (
    ("device", "{}"),
    ("sm_count", "{} SMs"),
    ("jetpack", "JetPack {}"),
    ("power_mode", "power mode {}"),
    ("cudnn", "cuDNN {}"),
    ("cuda", "CUDA {}"),
    ("driver", "driver {}"),
)


def status_name(status: Status) -> str:
    """`over limit`."""
    return status.value.replace("_", " ")


def status_role(status: Status) -> Role:
    """Returns how a status stands out: a fault is bad, and a case that did not run is muted."""
    if status is Status.OK:
        return Role.PLAIN
    return Role.BAD if status in FAULTS else Role.MUTED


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


def shape_names(result: SweepResult) -> dict[Group, str]:
    """Returns a name for each group's shape that tells it from the other shapes of its layer."""
    return {rung: name for each in result.ladders for rung, name in _rung_names(each.rungs).items()}


def _rung_names(ladder: Sequence[Group]) -> dict[Group, str]:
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


def environment_lines(environment: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Fields and their values, without those that are unknown."""
    return [
        (field, field_value(value)) for field, value in environment.items() if value is not None
    ]


def kernel_lines(kernels: Iterable[str]) -> list[str]:
    """Each kernel once, demangled but not shortened: template arguments tell variants apart."""
    return [
        (f"{count:,} × " if count > 1 else "")
        + elide(demangle(name), _LONGEST_NAME)
        + (f" [helper: {role}]" if (role := helper_role(name)) else "")
        for name, count in Counter(kernels).items()
    ]


def field_value(value: Any) -> str:
    """Of any JSON type."""
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def machine_line(environment: Mapping[str, object]) -> str:
    """The GPU and its software."""
    values = ((form, environment.get(field)) for field, form in _ENVIRONMENT)
    return ", ".join(form.format(value) for form, value in values if value is not None)
