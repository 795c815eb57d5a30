"""Reads the power on a Jetson's rails, from the INA3221 and INA238 monitors in hwmon."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from bench.board import jetson
from bench.board.meter import NoMeterError, PowerSpan, Sample
from bench.board.sysfs import entries, read_int, read_text
from bench.model.energy import BOARD_RAIL

# An INA3221's channels 4 to 7 are its shunts' voltages and their sum, which are not rails.
_CHANNELS = {"ina3221": (1, 2, 3), "ina238": (1,)}
_NOT_CONNECTED = "NC"
_INA3221_STEP_MICROVOLTS = 40  # across the shunt
_THOR = "tegra264"


class _Channel(NamedTuple):
    """One input of a monitor."""

    monitor: Path
    number: int

    def watts(self) -> float | None:
        millivolts = read_int(self.monitor / f"in{self.number}_input")
        milliamps = read_int(self.monitor / f"curr{self.number}_input")
        return None if millivolts is None or milliamps is None else millivolts * milliamps / 1e6

    def step_w(self) -> float:
        millivolts = read_int(self.monitor / f"in{self.number}_input") or 0
        micro_ohms = read_int(self.monitor / f"shunt{self.number}_resistor")  # Only an INA3221's.
        return millivolts / 1000 * _INA3221_STEP_MICROVOLTS / micro_ohms if micro_ohms else 0.0


class RailMeter:
    """The `Meter` of a Jetson. Its raw values are watts."""

    interval_s = 0.1  # Each file costs an I2C transfer of about 0.6 ms.

    def __init__(self, root: Path) -> None:
        """Finds the rails that can be read, and raises `NoMeterError` if there are none."""
        found = list(_labelled_channels(root))
        if not found:
            raise NoMeterError("this board has no INA3221 or INA238 in /sys/class/hwmon")
        self._channels: dict[str, _Channel] = {}
        for label, channel in found:
            if channel.watts() is not None:
                self._channels[self._unused_name(label)] = channel
        if not self._channels:
            raise NoMeterError(
                "the power monitor's files in /sys/class/hwmon cannot be read. Some JetPacks let "
                "only root read them, so run the sweep with sudo"
            )

    def read(self) -> dict[str, float]:
        """Returns the watts on each rail that answers."""
        readings = {rail: channel.watts() for rail, channel in self._channels.items()}
        return {rail: watts for rail, watts in readings.items() if watts is not None}

    def spans(self, rail: str, samples: Sequence[Sample]) -> list[PowerSpan]:
        """Returns the mean of each two neighbouring samples."""
        return [
            PowerSpan((first.values[rail] + last.values[rail]) / 2, last.time_ns - first.time_ns)
            for first, last in pairwise(samples)
        ]

    def step_w(self, rail: str) -> float:
        """Returns the step in which a rail's readings move, or 0 if its shunt is not known."""
        return self._channels[rail].step_w()

    def _unused_name(self, label: str) -> str:
        """Numbers a label that another monitor has too, which makes it a rail of unknown kind."""
        names = (label if number == 1 else f"{label} #{number}" for number in count(1))
        return next(name for name in names if name not in self._channels)


def _labelled_channels(root: Path) -> Iterator[tuple[str, _Channel]]:
    for monitor in entries(root / "sys/class/hwmon"):
        chip = read_text(monitor / "name") or ""
        for number in _CHANNELS.get(chip, ()):
            label = read_text(monitor / f"in{number}_label")
            if chip == "ina238":
                # Its one rail has the chip's label, if any. Thor's measures the board's input.
                usual = BOARD_RAIL if jetson.soc(root) == _THOR else None
                label = label or read_text(monitor / "label") or usual
            if label != _NOT_CONNECTED:
                yield label or f"{chip} channel {number}", _Channel(monitor, number)
