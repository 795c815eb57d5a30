"""`.nsys-rep` and `.qdrep`, whose format only Nsight Systems itself can read."""

import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.errors import InputError, MachineError
from bench.model.timeline import Timeline
from bench.readers.database import open_database
from bench.readers.nsys_sqlite import read_nsys

MAGIC = b"NVIDIA Tegra Profiler Report"  # on desktop GPUs too

_SUFFIXES = (".nsys-rep", ".qdrep")
_EXPORT_TIMEOUT_S = 1800


def read_report(path: Path) -> Timeline:
    """Exports into a temporary folder, through a link, so that nothing lands beside the input."""
    nsys = shutil.which("nsys")
    if nsys is None:
        given = str(path if not str(path).startswith("-") else path.absolute())
        exported = str(Path(given).with_suffix(".sqlite"))
        command = shlex.join(["nsys", "export", "-t", "sqlite", "-o", exported, given])
        raise InputError(
            f"{path} is an Nsight Systems report, which only nsys can open, and nsys is not on "
            f"PATH. Where it is installed, run: {command}  Then explain {exported}."
        )
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        link = Path(folder, "report" + (path.suffix if path.suffix in _SUFFIXES else _SUFFIXES[0]))
        link.symlink_to(path.resolve())
        output = Path(folder, "report.sqlite")
        _export(nsys, link, output, path)
        with open_database(output) as database:
            timeline = read_nsys(database)
    return replace(timeline, source=replace(timeline.source, format="Nsight Systems report"))


def _export(nsys: str, link: Path, output: Path, path: Path) -> None:
    try:
        result = subprocess.run(
            [nsys, "export", "-t", "sqlite", "-o", output, link],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_EXPORT_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MachineError(
            f"{nsys} did not export {path}: {error}. Run nsys export -t sqlite on it yourself, "
            "and explain the result."
        ) from None
    if result.returncode or not output.exists():
        said = " ".join((result.stderr or result.stdout).replace(str(link), str(path)).split())
        raise InputError(
            f"nsys could not export {path}: {said[-400:] or 'it gave no reason'}. The file is "
            "truncated, or is from a newer nsys: export it to SQLite where it was recorded."
        )
