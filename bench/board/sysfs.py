"""Reads the kernel's small text files. Whatever cannot be read is None."""

import os
from pathlib import Path

_LIMIT_BYTES = 1 << 20


def read_text(path: Path) -> str | None:
    """Returns a file's stripped text, or None if it is absent, forbidden, failing or empty."""
    # A sensor that is powered off answers EAGAIN, which Python's file objects do not raise.
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return None
    content = b""
    try:
        while len(content) < _LIMIT_BYTES and (block := os.read(descriptor, 1 << 14)):
            content += block
    except OSError:
        return None
    finally:
        os.close(descriptor)
    return content.decode("utf-8-sig", errors="replace").strip("\0 \t\r\n") or None


def read_int(path: Path) -> int | None:
    """Reads a file that holds one whole number."""
    try:
        return int(read_text(path) or "")
    except ValueError:
        return None


def read_mhz(path: Path, units_per_mhz: int) -> float | None:
    """Reads a frequency. A driver that does not know it writes 0, which becomes None."""
    value = read_int(path)
    return value / units_per_mhz if value else None


def entries(folder: Path, prefix: str = "") -> list[Path]:
    """Lists the entries of a folder whose names start with `prefix`, in order of name."""
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.startswith(prefix)]
    except OSError:
        return []
