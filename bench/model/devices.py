"""Describes GPUs to cuDNN, and says which cuDNN knows which architecture."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class DescribedDevice:
    """A GPU that need not be there. `profile` is cuDNN's JSON description of it."""

    profile: dict[str, Any]
    approximate: bool = False  # It was written from specifications, and not read from a GPU.

    @property
    def name(self) -> str:
        """The GPU's own name."""
        return str(self.profile["deviceName"])

    @property
    def sm(self) -> int:
        """The compute capability without its dot, such as 87."""
        return int(self.profile["deviceVer"]) // 10

    @property
    def is_jetson(self) -> bool:
        """Whether it is a Jetson's GPU."""
        return self.sm in (53, 62, 72, 87, *THOR_ARCHITECTURES)


class _Specification(NamedTuple):
    name: str
    sm: int
    sm_count: int
    shared_kib: int  # the most that one block can ask for
    threads_per_sm: int
    blocks_per_sm: int
    l2_mib: int
    memory_gib: int
    sm_mhz: int
    memory_mhz: int
    bus_bits: int


# These follow NVIDIA's data sheets, and the CUDA guide's table of compute capabilities.
_SHIPPED = {
    "agx-orin": _Specification("Jetson AGX Orin", 87, 16, 163, 1536, 16, 4, 64, 1300, 3200, 256),
    "orin-nx": _Specification("Jetson Orin NX", 87, 8, 163, 1536, 16, 2, 16, 918, 3200, 128),
    "orin-nano": _Specification("Jetson Orin Nano", 87, 8, 163, 1536, 16, 2, 8, 625, 2133, 128),
    "thor": _Specification("Jetson AGX Thor", 110, 20, 227, 1536, 24, 32, 128, 1575, 4266, 256),
    "t4": _Specification("T4", 75, 40, 64, 1024, 16, 4, 16, 1590, 5001, 256),
    "a100": _Specification("A100", 80, 108, 163, 2048, 32, 40, 80, 1410, 1593, 5120),
    "rtx-4090": _Specification("RTX 4090", 89, 128, 99, 1536, 24, 72, 24, 2520, 10501, 384),
    "h100": _Specification("H100", 90, 132, 227, 2048, 32, 50, 80, 1980, 2619, 5120),
}
SHIPPED_DEVICES = tuple(_SHIPPED)

# cuDNN rejects a profile that lacks a key, so one from an older version is given the newer keys.
NEWER_KEYS = {"smCountOrigin": 0, "oversizedSharedMemoryPerBlock": 0, "memoryBusWidth": 256}

# From this version on, cuDNN can describe a device as JSON and plan for one that is absent.
FIRST_WITH_DEVICE_PROFILES = (9, 8)

THOR_ARCHITECTURES = (101, 110)  # CUDA 13 renamed the first to the second.

# cuDNN ranks engines for any number that it is given, so it cannot be asked what it knows.
_FIRST_TO_KNOW = {
    **dict.fromkeys((50, 52, 60, 61, 70, 75, 80, 86, 87, 89, 90), (9, 0)),
    **dict.fromkeys((100, 101, 120), (9, 7)),
    **dict.fromkeys((103, 110, 121), (9, 12)),
}
_FIRST_WITHOUT_OLD_GPUS = (9, 11)
_OLDEST_SM_SINCE = 75


def shipped_device(name: str) -> DescribedDevice:
    """Returns one of `SHIPPED_DEVICES`, with every key that any cuDNN asks for."""
    gpu = _SHIPPED[name]
    profile = {
        **NEWER_KEYS,
        "deviceName": gpu.name,
        "deviceVer": gpu.sm * 10,
        "multiProcessorCount": gpu.sm_count,
        "warpSize": 32,
        "maxSharedMemoryPerBlock": 48 << 10,
        "maxSharedMemoryPerBlockOptin": gpu.shared_kib << 10,
        "reservedSharedMemoryPerBlock": 1024 if gpu.sm >= 80 else 0,
        "maxRegistersPerSM": 65536,
        "regsPerBlock": 65536,
        "maxCtasPerSM": gpu.blocks_per_sm,
        "maxThreadsPerBlock": 1024,
        "maxThreadsPerSM": gpu.threads_per_sm,
        "maxBlockSize": [1024, 1024, 64],
        "maxGridSize": [2**31 - 1, 65535, 65535],
        "totalGlobalMem": gpu.memory_gib << 30,
        "l2CacheSize": gpu.l2_mib << 20,
        "smClockRateKHz": gpu.sm_mhz * 1000,
        "memClockRateKHz": gpu.memory_mhz * 1000,
        "memoryBusWidth": gpu.bus_bits,
        "supportCoopLaunch": 1,
        "pciDeviceId": 0,
        "isTccDriver": 0,
        "cudaDeviceId": 0,
        "driverVer": 13000,
    }
    return DescribedDevice(profile, approximate=True)


def advice_if_unknown(sm: int, release: tuple[int, ...]) -> str | None:
    """Returns what to do if a cuDNN does not know an architecture, and None if it does."""
    if sm not in _FIRST_TO_KNOW:
        known = ", ".join(str(each * 10) for each in sorted(_FIRST_TO_KNOW))
        return f"Check the profile's deviceVer, which should be one of {known}."
    if release < (first := _FIRST_TO_KNOW[sm]):
        return f"Give --cudnn {first[0]}.{first[1]} or newer."
    if sm < _OLDEST_SM_SINCE and release >= _FIRST_WITHOUT_OLD_GPUS:
        return "Give --cudnn 9.10, the last that does."
    return None
