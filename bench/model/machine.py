"""Says which fields of a run's environment tell one kind of machine from another."""

from collections.abc import Mapping
from typing import Any

from bench.model.summary import Summary
from bench.text import in_words, listed, printable

Environment = Mapping[str, Any]

# `model` is not here: JetPack releases word it differently for one and the same board.
HARDWARE = (
    *("board", "device", "module", "architecture", "sm_count", "power_mode", "power_limit_w"),
    *("clocks_locked", "gpu_min_mhz", "gpu_max_mhz", "cpu_min_mhz", "cpu_max_mhz"),
    "memory_max_mhz",
)
VERSIONS = ("jetpack", "l4t", "cudnn", "cuda", "driver", "method")

# Boards that agree in these can stand in for each other. Each has a name of its own.
KIND = tuple(field for field in (*HARDWARE, *VERSIONS) if field != "board")


def machine_of(summary: Summary) -> dict[str, Any]:
    """Returns a run's environment, with its method and with every cuDNN that it measured."""
    cudnn = " and ".join(summary.cudnns) or summary.environment.get("cudnn")
    return summary.environment | {"method": summary.method, "cudnn": cudnn}


def unlike(environments: Mapping[str, Environment]) -> list[str]:
    """Returns a sentence for each way in which boards differ in hardware, mode or versions.

    The environments are given by host. As in a comparison, a value that is unknown differs from
    no other.
    """
    sentences = []
    for field in KIND:
        hosts_by_value: dict[str, list[str]] = {}
        for host, environment in environments.items():
            if (value := environment.get(field)) is not None:
                hosts_by_value.setdefault(_spelt(value), []).append(host)
        if len(hosts_by_value) > 1:
            sides = (f"{value} on {listed(on, most=3)}" for value, on in hosts_by_value.items())
            sentences.append(printable(f"They differ in {in_words(field)}: {'; '.join(sides)}."))
    return sentences


def _spelt(value: object) -> str:
    """Returns a value as text that is the same for equal values, such as 1300 and 1300.0."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
