"""Finds out which Jetson this is, which release it runs, and which power modes it has."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.board.sysfs import read_text

# NVIDIA's releases. One that is not listed is unknown: the numbering follows no rule.
_JETPACK_BY_L4T = {
    "34.1.0": "5.0 DP",
    "34.1.1": "5.0.1 DP",
    "35.1.0": "5.0.2",
    "35.2.1": "5.1",
    "35.3.1": "5.1.1",
    "35.4.1": "5.1.2",
    "35.5.0": "5.1.3",
    "35.6.0": "5.1.4",
    "35.6.1": "5.1.5",
    "35.6.2": "5.1.5",
    "35.6.3": "5.1.5",
    "35.6.4": "5.1.6",
    "36.2.0": "6.0 DP",
    "36.3.0": "6.0",
    "36.4.0": "6.1",
    "36.4.2": "6.1",
    "36.4.3": "6.2",
    "36.4.4": "6.2.1",
    "36.4.7": "6.2.1",
    "36.5.0": "6.2.2",
    "36.5.2": "6.2.3",
    "38.2.0": "7.0",
    "38.2.1": "7.0",
    "38.2.2": "7.0",
    "38.4.0": "7.1",
    "39.2.0": "7.2",
    "39.2.1": "7.2.1",
}
_RELEASE = "etc/nv_tegra_release"

_HEADER = re.compile(r"^\s*<\s*POWER_MODEL\s+ID\s*=\s*(\d+)\s+NAME\s*=\s*([^\s>]+)", re.MULTILINE)


def is_jetson(root: Path = Path("/")) -> bool:
    """Says whether this is a Tegra board. A container may show only one of the two signs."""
    return soc(root) is not None or read_text(root / _RELEASE) is not None


def model(root: Path) -> str | None:
    """Returns the board's name, as its device tree gives it."""
    return _device_tree(root, "model")


def soc(root: Path) -> str | None:
    """Returns the chip's name: `tegra194` is Xavier, `tegra234` Orin and `tegra264` Thor."""
    found = re.search(r"nvidia,(tegra\d+)", _device_tree(root, "compatible") or "")
    return found[1] if found else None


def module(root: Path) -> str | None:
    """Returns the module's part number, such as `p3767-0005`. Boards of one name differ in it."""
    compatible = _device_tree(root, "compatible") or ""
    # The carrier board's number is there too; these are the modules'.
    found = re.search(r"p(?:2888|3668|3701|3767|3834)-\d{4}", compatible)
    return found[0] if found else None


def l4t(root: Path) -> str | None:
    """Returns the Jetson Linux release, such as `36.4.3`."""
    found = re.search(r"R(\d+) \(release\), REVISION: (\d+\.\d+)", read_text(root / _RELEASE) or "")
    return f"{found[1]}.{found[2]}" if found else None


def jetpack(root: Path) -> str | None:
    """Returns the JetPack that this Jetson Linux release belongs to."""
    return _JETPACK_BY_L4T.get(l4t(root) or "")


def _device_tree(root: Path, name: str) -> str | None:
    return read_text(root / "proc/device-tree" / name) or read_text(
        root / "sys/firmware/devicetree/base" / name
    )


@dataclass(frozen=True)
class PowerMode:
    """One of nvpmodel's power modes.

    `nvpmodel -m` takes the number, which means different modes on different boards.
    """

    number: int
    name: str | None = None

    @property
    def label(self) -> str:
        """The mode's name, such as `MAXN`, or `mode 3` if its name is not known."""
        return self.name or f"mode {self.number}"


def current_mode(root: Path) -> PowerMode | None:
    """Returns the power mode that nvpmodel last set."""
    found = re.search(r"pmode:\s*(\d+)", read_text(root / "var/lib/nvpmodel/status") or "")
    if found is None:
        return None
    number = int(found[1])
    return next((mode for mode in _modes(root) if mode.number == number), PowerMode(number))


def fastest_mode(root: Path) -> PowerMode | None:
    """Returns the uncapped power mode, or else the one with the most watts and then CPU cores."""
    return max((mode for mode in _modes(root) if any(_rank(mode))), key=_rank, default=None)


def _modes(root: Path) -> list[PowerMode]:
    headers = _HEADER.findall(read_text(root / "etc/nvpmodel.conf") or "")
    return [PowerMode(int(number), name) for number, name in headers]


def _rank(mode: PowerMode) -> tuple[bool, bool, int, int]:
    name = mode.label.upper()
    watts, cores = re.search(r"(\d+)W", name), re.search(r"(\d+)CORE", name)
    return (
        "MAXN_SUPER" in name,
        "MAXN" in name,
        int(watts[1]) if watts else 0,
        int(cores[1]) if cores else 0,
    )
