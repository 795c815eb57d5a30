"""What tables call cases, runs and the fields of an environment."""

from collections.abc import Iterable
from typing import Any

from bench.analysis.groups import partition
from bench.model.summary import CaseRecord, Summary
from bench.views.names import field_value

SCOPE = "This covers cuDNN's legacy API alone. PyTorch and TensorRT may take other paths."
SIMULATED = "Every number here is simulated, and is not evidence about any GPU."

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
    "power_limit_w": "power limit (W)",
    "clocks_locked": "clocks locked",
}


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
    return _FIELDS.get(field, field)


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
