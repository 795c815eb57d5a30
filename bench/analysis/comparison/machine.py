"""What differs between the machines of two runs, and whether software can be blamed."""

from collections.abc import Iterable, Mapping
from typing import Any

from bench.errors import InputError
from bench.model.summary import Summary

# `model` is not here: JetPack releases word it differently for one and the same board.
HARDWARE = (
    *("board", "device", "module", "architecture", "sm_count", "power_mode", "power_limit_w"),
    *("clocks_locked", "gpu_min_mhz", "gpu_max_mhz", "cpu_min_mhz", "cpu_max_mhz"),
    "memory_max_mhz",
)
VERSIONS = ("jetpack", "l4t", "cudnn", "cuda", "driver", "method")

Differences = Mapping[str, tuple[Any, Any]]


def differences(old: Summary, new: Summary) -> Differences:
    """Old and new values by field: hardware, then versions, then the rest. None is unknown."""
    before, after = _facts(old), _facts(new)
    fields = dict.fromkeys((*HARDWARE, *VERSIONS, *before, *after))
    values = {field: (before.get(field), after.get(field)) for field in fields}
    return {field: pair for field, pair in values.items() if pair[0] != pair[1]}


def hardware_fields(found: Differences) -> tuple[str, ...]:
    """The hardware and its settings that are known on both sides, and differ."""
    return tuple(field for field in HARDWARE if field in found and None not in found[field])


def refuse_simulated_with_real(runs: Iterable[tuple[str, Summary]]) -> None:
    """Takes runs with their names."""
    names = {summary.simulated: name for name, summary in runs}
    if len(names) > 1:
        raise InputError(
            f"{names[True]} is simulated and {names[False]} is not. Simulated times say nothing "
            "about a GPU: give only real runs, or only simulated ones."
        )


def _facts(summary: Summary) -> dict[str, Any]:
    environment = summary.environment
    # A run that was given no --board is named after its model or its device.
    named = summary.board not in (environment.get("model"), environment.get("device"))
    return environment | {"board": summary.board if named else None, "method": summary.method}
