"""Names shapes, settings, algorithms, statuses, kernels and machines for every view."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from bench.analysis.choice import Choice
from bench.analysis.contest import Weakness
from bench.analysis.estimate import Estimate
from bench.analysis.groups import Entry, Group, partition
from bench.analysis.sweep import SweepResult
from bench.model.axes import Setting
from bench.model.candidate import Api, rank_of
from bench.model.figure import Figure
from bench.model.geometry import Geometry
from bench.model.summary import FAULTS, SUMMARY, CaseRecord, Status, Summary
from bench.render.document import Role
from bench.render.numbers import percent
from bench.text import counted, elide, in_words
from bench.trace.names import demangle, helper_role
from bench.units import format_needed_bytes, format_ns, format_shape
from bench.views.engines import without_knobs

SIMULATED = "Every number here is simulated, and is not evidence about any GPU."
PLAIN_RERUN = f"bench sweep {SUMMARY}"  # for a page that is not told where its run is

_FIELDS = {
    "sm_count": "SM count",
    "jetpack": "JetPack",
    "l4t": "L4T",
    "cudnn": "cuDNN",
    "cuda": "CUDA",
    "power_mode": "power mode",
    "gpu_min_mhz": "lowest GPU clock (MHz)",
    "gpu_max_mhz": "highest GPU clock (MHz)",
    "cpu_min_mhz": "lowest CPU clock (MHz)",
    "cpu_max_mhz": "highest CPU clock (MHz)",
    "memory_max_mhz": "highest memory clock (MHz)",
    "host_memory_bytes": "host memory",
    "power_limit_w": "power limit (W)",
    "clocks_locked": "clocks locked",
}
_LABELS_IN_WORDS = {
    "api=graph": "graph API",
    "direction=backward_data": "backward data",
    "direction=backward_filter": "backward filter",
    "deterministic=true": "deterministic",
}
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


def apis_of(*runs: Summary) -> set[Api]:
    """Returns the APIs that some runs' cases go through."""
    return {record.api for run in runs for record in run.cases}


def api_name(apis: Set[Api]) -> str:
    """Returns `legacy`, `graph` or `both`, as JSON says what it covers."""
    return "both" if len(apis) > 1 else next(iter(apis), Api.LEGACY).value


def scope(apis: Set[Api]) -> str:
    """Returns the sentences that say which of cuDNN's APIs some figures cover."""
    if Api.GRAPH not in apis:
        return "This covers cuDNN's legacy API alone. PyTorch and TensorRT may take other paths."
    covered = "graph and legacy APIs" if Api.LEGACY in apis else "graph API"
    return f"This covers cuDNN's {covered}. PyTorch runs some layers with kernels of its own."


def status_name(status: Status) -> str:
    """Returns a status in words, such as `over limit`."""
    return in_words(status.value)


def status_role(status: Status) -> Role:
    """Returns how a status stands out: a fault is bad, and a case that did not run is muted."""
    if status is Status.OK:
        return Role.PLAIN
    return Role.BAD if status in FAULTS else Role.MUTED


def setting_name(setting: Setting) -> str:
    """Returns a setting's values, such as `tf32, NCHW, conv+relu, NAME=value, graph API`."""
    always, unusual = setting.labels()
    return ", ".join((*always, *(_LABELS_IN_WORDS.get(label, label) for label in unusual)))


def filter_name(geometry: Geometry) -> str:
    """Describes a layer's filters without the defaults, such as `64 filters 3x3, pad 1`."""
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
    """Describes a layer's padding, such as `channels padded 3 → 4`, or returns nothing."""
    counts = (
        ("channels", record.input[1], record.padded_channels),
        ("filters", record.filters, record.padded_filters),
    )
    return ", ".join(f"{name} padded {own} → {run}" for name, own, run in counts if run)


def with_padding(name: str, group: Group) -> str:
    """Returns the name of a shape, followed by any padding in brackets."""
    padding = padding_name(group.entries[0].record)
    return f"{name} ({padding})" if padding else name


def shape_names(result: SweepResult) -> dict[Group, str]:
    """Returns a name for each group's shape that tells it from the other shapes of its layer."""
    return {rung: name for each in result.ladders for rung, name in _rung_names(each.rungs).items()}


def _rung_names(ladder: Sequence[Group]) -> dict[Group, str]:
    """Names each rung by its input, adding the parts of its filter that vary if need be."""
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
    """Names the algorithm that really ran, and its math type if that is not the usual one."""
    name = entry.ran.algorithm
    return name if entry.ran.math is entry.record.math else f"{name} ({entry.ran.math.value} math)"


def row_name(entry: Entry) -> str:
    """Names a case's algorithm and who picked it, such as `GEMM` or `heuristic → GEMM`."""
    if entry.record.resolved and (entry.delegated or rank_of(entry.record.algorithm)):
        return f"{entry.record.algorithm} → {algorithm_name(entry)}"
    return algorithm_name(entry)


def environment_lines(environment: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Returns each field of a run's environment with its value, except the unknown ones."""
    return [
        (field_name(field), field_value(value))
        for field, value in environment.items()
        if value is not None
    ]


def kernel_lines(kernels: Iterable[str]) -> list[str]:
    """Lists each kernel once, with its template arguments, since those tell variants apart."""
    return [
        (f"{count:,} × " if count > 1 else "")
        + elide(demangle(name), _LONGEST_NAME)
        + (f" [helper: {role}]" if (role := helper_role(name)) else "")
        for name, count in Counter(kernels).items()
    ]


def field_value(value: Any) -> str:
    """Spells the value of an environment's field, which may be of any JSON type."""
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def machine_line(environment: Mapping[str, object]) -> str:
    """Names the GPU and its software in one line."""
    values = ((form, environment.get(field)) for field, form in _ENVIRONMENT)
    return ", ".join(form.format(value) for form, value in values if value is not None)


def case_names(records: Iterable[CaseRecord]) -> dict[str, str]:
    """Returns a short name for each case, by its id.

    The name has the layer, the algorithm, and only those other parts that vary within the layer.
    """
    names = {}
    for layer, members in partition(records, lambda record: record.layer).items():
        parts = {record.id: record.id.removeprefix(f"{layer}/").split("/") for record in members}
        shared = set.intersection(*map(set, parts.values()))
        for record in members:
            algorithm = record.algorithm
            telling = (part for part in parts[record.id] if part == algorithm or part not in shared)
            names[record.id] = " ".join((layer, *telling))
    return names


def field_name(field: str) -> str:
    """Returns what people call a field of the environment, such as `cuDNN` for `cudnn`."""
    return _FIELDS.get(field, in_words(field))


def field_change(field: str, values: tuple[Any, Any]) -> str:
    """Describes how a field of the environment changed, as in `cuDNN 8.9.4 → 9.3.0`."""
    return f"{field_name(field)} {field_value(values[0])} → {field_value(values[1])}"


def run_description(summary: Summary) -> str:
    """Returns a run's label, device, versions and date, as far as it recorded them."""
    environment = summary.environment
    versions = (
        f"{field_name(field)} {environment[field]}"
        for field in ("jetpack", "cudnn")
        if environment.get(field)
    )
    names = dict.fromkeys(map(str, filter(None, (summary.board, environment.get("device")))))
    parts = (summary.label, *names, *versions, summary.started and f"started {summary.started}")
    return ", ".join(filter(None, parts)) or "no details recorded"


def doubt_text(choice: Choice) -> str:
    """Returns why an uncertain choice is uncertain, as a clause. A certain one has no text."""
    if (doubt := choice.doubt) is None:
        return ""
    weak, record = doubt.weak, doubt.weak.record
    name, rival = algorithm_name(weak), algorithm_name(doubt.rival)
    if without_knobs(choice.best.ran.algorithm) != without_knobs(doubt.rival.ran.algorithm):
        name, rival = without_knobs(name), without_knobs(rival)
    if doubt.weakness is Weakness.DISTURBED:
        repeats = counted(len(record.repeats), "repeat")
        why = f"other programs took the CPU during {record.disturbed_repeats} of {name}'s {repeats}"
    elif doubt.weakness is Weakness.ONE_REPEAT:
        why = f"{name} was measured only once"
    else:
        times = record.samples(Figure.STREAM)
        why = f"{name}'s repeats range from {format_ns(min(times))} to {format_ns(max(times))}"
    return f"{why}, so {'it' if weak is doubt.rival else rival} may be faster"


def chosen_algorithm(choice: Choice) -> str:
    """Names the algorithm to use, with its math type only if the usual one is not as fast."""
    best = choice.best
    twins = (tie for tie in choice.ties if tie.ran.algorithm == best.ran.algorithm)
    return min(map(algorithm_name, twins), key=len)


def choice_name(choice: Choice) -> str:
    """Names the algorithm to use, with a question mark if the choice is uncertain."""
    return chosen_algorithm(choice) + ("" if choice.certain else "?")


def total_text(total: Estimate) -> str:
    """Returns a time with its noise, such as `1.33 ms ± 0.3%`."""
    noise = "(noise unknown)" if total.noise is None else f"± {percent(total.relative_noise)}"
    return f"{format_ns(total.mean)} {noise}"


def workspace_text(size_bytes: int) -> str:
    """Returns a needed size in words: `9.2 MiB of workspace` or `no workspace`."""
    return f"{format_needed_bytes(size_bytes)} of workspace" if size_bytes else "no workspace"
