"""Formats sizes, times and shapes as text."""

from collections.abc import Iterable, Sequence

_BYTE_UNITS = (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10))
_ENERGY_UNITS = (("J", 1e9), ("mJ", 1e6), ("µJ", 1e3))
_TIME_UNITS = (("h", 3600e9), ("min", 60e9), ("s", 1e9), ("ms", 1e6), ("µs", 1e3))


def exact_bytes(size_bytes: int) -> str:
    """Returns the one spelling of a size that ids use, such as `0`, `4B` or `16MiB`."""
    if size_bytes == 0:
        return "0"
    for unit, scale in _BYTE_UNITS:
        if size_bytes % scale == 0:
            return f"{size_bytes // scale}{unit}"
    return f"{size_bytes}B"


def format_bytes(size_bytes: float) -> str:
    """Formats a size to three significant figures."""
    return _scaled(size_bytes, _BYTE_UNITS, "B")


def format_needed_bytes(size_bytes: int) -> str:
    """Formats a size to three figures, rounded up so that the size as written is enough."""
    for unit, scale in _BYTE_UNITS:
        if size_bytes >= scale:
            steps = 10 ** max(0, 3 - len(str(size_bytes // scale)))
            return f"{-(-size_bytes * steps // scale) / steps:.15g} {unit}"
    return f"{size_bytes} B"


def format_ns(time_ns: float) -> str:
    """Formats a time to three significant figures."""
    return _scaled(time_ns, _TIME_UNITS, "ns")


def format_joules(joules: float) -> str:
    """Formats an energy to three significant figures."""
    return _scaled(joules * 1e9, _ENERGY_UNITS, "nJ") if joules else "0 J"


def format_watts(watts: float) -> str:
    """Formats a power to three significant figures."""
    return _scaled(watts * 1e3, [("W", 1e3)], "mW") if watts else "0 W"


def format_moment(time_ns: int) -> str:
    """Formats a moment finely enough for it to be found in a trace viewer."""
    return format_moments([time_ns])[0]


def format_moments(times_ns: Sequence[int]) -> list[str]:
    """Formats moments in one unit, with as many decimals as it takes to tell them apart."""
    unit, scale, least = ("s", 1e9, 4) if max(times_ns) >= 1e9 else ("ms", 1e6, 3)
    for decimals in range(least, 10):
        texts = [f"{time_ns / scale:.{decimals}f} {unit}" for time_ns in times_ns]
        if len(set(texts)) == len(set(times_ns)):
            break
    return texts


def format_shape(sizes: Iterable[int]) -> str:
    """Formats sizes as `1x64x56x56`."""
    return "x".join(map(str, sizes))


def _scaled(value: float, units: Iterable[tuple[str, float]], smallest: str) -> str:
    for unit, scale in units:
        scaled = value / scale
        if abs(scaled) >= 1:
            return f"{scaled:.0f} {unit}" if abs(scaled) >= 100 else f"{scaled:.3g} {unit}"
    return f"{value:.0f} {smallest}"


def format_cuda_version(version: int) -> str:
    """Writes CUDA's version number, which is 1000 * major + 10 * minor, in the form `12.6`."""
    return f"{version // 1000}.{version % 1000 // 10}"
