"""Declares what a run stores about energy, and which rails may be added up."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import Struct

NO_ENERGY = "Energy was not measured"  # how a note that says why begins

# An INA3221 moves 1/512 of the way to each new sample on a Jetson, which is a time constant of
# 0.43 s at its fastest. After this long it lacks 1% of a change of load; after 1 s it lacks 10%.
SETTLE_NS = 2_000_000_000
WINDOW_NS = 1_500_000_000
CASES_PER_IDLE_READING = 10  # Idle power rises as the board warms, so it is read again.

NVML_RAIL = "NVML"  # NVML's energy counter is stored as one more rail.
GPU_RAIL = "VDD_GPU"  # Only Thor has it.
BOARD_RAIL = "VIN"  # Likewise.


class Power(Struct, frozen=True):
    """One rail's mean power over a window, and how far off that may be."""

    watts: float
    noise_w: float


class EnergyRecord(Struct, kw_only=True):
    """One case's energy pass, with the idle power that was read before it. Keys are rails."""

    iterations: int
    elapsed_ns: int  # by the host's clock, over the same window as the power
    running: dict[str, Power]
    idle: dict[str, Power]

    @property
    def rails(self) -> list[str]:
        """The rails that gave a reading both while the case ran and at idle."""
        return [rail for rail in self.running if rail in self.idle]


@dataclass(frozen=True)
class Supply:
    """One rail, or several that lie side by side and so may be added, and what they feed."""

    rails: tuple[str, ...]
    covers: str

    @property
    def name(self) -> str:
        """The rails' names, joined by plus signs."""
        return " + ".join(self.rails)

    def power(self, powers: Mapping[str, Power]) -> Power:
        """Adds up its own rails. Their noises add in full, since they move together."""
        own = [powers[rail] for rail in self.rails]
        return Power(sum(each.watts for each in own), sum(each.noise_w for each in own))


_AGX_XAVIER = ("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V")
_COVERS = {
    BOARD_RAIL: "the module and its carrier board",
    "VDD_IN": "the whole module",
    NVML_RAIL: "the whole GPU card",
    GPU_RAIL: "the GPU alone",
    "VDD_GPU_SOC": "the GPU and the SoC's core",
    "VDD_CPU_GPU_CV": "the GPU, the CPU and the vision engines",
    "VDD_CPU_CV": "the CPU and the vision engines",
    "VDD_CPU_SOC_MSS": "the CPU, the SoC's core and the memory system",
    "VDD_SOC": "the SoC's core",
    "VIN_SYS_5V0": "the 5 V supply",
    "VDDQ_VDD2_1V8AO": "the memory, a part of VIN_SYS_5V0",
    **dict.fromkeys(_AGX_XAVIER, "one of AGX Xavier's six supplies"),
}


def supply_of(rail: str) -> Supply:
    """Returns one rail by itself."""
    return Supply((rail,), _COVERS.get(rail, "a part that bench does not know"))


# All that feed the GPU, the widest first. These are the only sums that are ever made.
_FEEDING_THE_GPU = (
    supply_of(BOARD_RAIL),
    supply_of("VDD_IN"),
    Supply(("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), "the whole module"),
    Supply((GPU_RAIL, "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"), "the whole module"),
    Supply(_AGX_XAVIER, "the whole module"),
    *map(supply_of, (NVML_RAIL, "VDD_CPU_GPU_CV", "VDD_GPU_SOC", GPU_RAIL)),
)


def widest_supply(rails: Collection[str]) -> Supply | None:
    """Returns the most of the machine that these rails measure, if any is known to feed the GPU."""
    return next((each for each in _FEEDING_THE_GPU if set(each.rails) <= set(rails)), None)
