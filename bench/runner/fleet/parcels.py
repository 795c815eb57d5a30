"""Packs what a board is sent: this version of bench, wheels for it, and its job."""

import hashlib
import io
import re
import shlex
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from bench import resources
from bench.errors import MachineError
from bench.model.summary import SUMMARY

_HERE = Path(__file__).parent
_PACKAGE = _HERE.parents[1]
_WHEELHOUSE_NAME = re.compile(r"\w+-python[\d.]+(-\w+)?")
_LEFT_OUT = {"__pycache__", "_data"}

Contents = Mapping[str, bytes | Path]  # by the name in the archive


def board_script() -> str:
    """Returns the shell script that does each step on a board."""
    start = resources.shipped_folder("scripts") / "bootstrap" / "start.sh"
    return start.read_text() + (_HERE / "board.sh").read_text()


def pack_program(scratch: Path) -> dict[str, str]:
    """Packs a checkout of this bench, and each wheelhouse, as NAME.tar. Returns their digests."""
    program: dict[str, bytes | Path] = {"pyproject.toml": _pyproject(), **_files("bench", _PACKAGE)}
    for name in ("configs", "kernels", "scripts"):
        program |= _files(name, resources.shipped_folder(name))
    parcels: dict[str, Contents] = {"program": program}
    for folder in sorted(_PACKAGE.parent.glob("wheelhouse/*")):
        if _WHEELHOUSE_NAME.fullmatch(folder.name):
            parcels[folder.name] = _files(f"wheelhouse/{folder.name}", folder)
    return {name: _pack(scratch / f"{name}.tar", contents) for name, contents in parcels.items()}


def pack_job(path: Path, plan: bytes | None, arguments: Sequence[str], earlier: Path) -> None:
    """Packs a board's job, with its `earlier` run if there is one. With no plan, it is `doctor`."""
    contents: dict[str, bytes | Path] = {"job.sh": _HERE / "job.sh"}
    if plan is not None:
        contents |= {"plan.json": plan, "arguments": shlex.join(arguments).encode()}
        if (earlier / SUMMARY).exists():  # A sweep refuses a folder that has only other files.
            contents |= _files("run", earlier)
    _pack(path, contents)


def _pyproject() -> bytes:
    """Returns pyproject.toml, which a wheel keeps among its metadata."""
    beside = _PACKAGE.parent / "pyproject.toml"
    if beside.is_file():
        return beside.read_bytes()
    text = metadata.distribution("bench").read_text("extra_metadata/pyproject.toml")
    if text is None:
        raise MachineError("This install of bench lacks its pyproject.toml. Install it again.")
    return text.encode()


def _files(name: str, folder: Path) -> dict[str, Path]:
    found: Iterable[Path] = (path.relative_to(folder) for path in sorted(folder.rglob("*")))
    return {
        f"{name}/{path}": folder / path
        for path in found
        if (folder / path).is_file() and not _LEFT_OUT.intersection(path.parts)
    }


def _pack(path: Path, contents: Contents) -> str:
    """Writes an archive, and returns a digest that depends on the names and contents alone."""
    digest = hashlib.sha256()
    try:
        with tarfile.open(path, "w") as archive:
            for name, source in contents.items():
                data = source if isinstance(source, bytes) else source.read_bytes()
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                entry.mode = 0o755 if data.startswith(b"#!") else 0o644
                archive.addfile(entry, io.BytesIO(data))
                digest.update(entry.tobuf())
                digest.update(data)
    except OSError as error:
        raise MachineError(
            f"Cannot pack {error.filename or path} for the boards: {error.strerror}. "
            "Check its owner; or free some space, or set TMPDIR."
        ) from None
    return digest.hexdigest()[:20]
