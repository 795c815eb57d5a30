"""Writes a fleet's folder: its record, its plan, and each run that comes back from a board."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from bench.errors import InputError, MachineError
from bench.files.writing import write_atomic
from bench.model.fleet import FLEET, PLAN, Fleet
from bench.model.summary import SUMMARY, Summary
from bench.store.archive import LAUNCHES, TRACES
from bench.store.claim import claimed, require_empty
from bench.store.fleet import read_fleet, write_fleet
from bench.store.reader import JOURNAL, SUMMARY_CSV, SUMMARY_MARKDOWN, read_summary
from bench.store.writer import encode_summary
from bench.sudo import hand_back
from bench.text import printable

# A board's folder must not take a name that the fleet, or its joined run, has a use for.
_TAKEN = {FLEET, PLAN, SUMMARY, SUMMARY_CSV, SUMMARY_MARKDOWN, JOURNAL, LAUNCHES, TRACES}
_TAKEN |= {"report.html"}
_LONGEST_NAME = 60  # characters, of up to four bytes each


@contextmanager
def fleet_folder(path: Path, *, resume: bool) -> Iterator[tuple[Fleet, Summary] | None]:
    """Owns a fleet's folder. Yields the record and the plan to resume, or None for a new fleet."""
    with claimed(path):
        earlier = None
        if os.path.lexists(path / FLEET):
            if not resume:
                raise InputError(
                    f"{path} already holds a sweep of several boards, which is never overwritten. "
                    "Choose another --out, or add --resume to finish it."
                )
            earlier = read_fleet(path), read_summary(path / PLAN)
        elif os.listdir(path) != [PLAN]:  # A kill may come between the plan and the record.
            require_empty(path)
        try:
            yield earlier
        finally:
            hand_back(path)


def begin_fleet(path: Path, fleet: Fleet, plan: Summary) -> None:
    """Saves a new fleet's plan, and then its record."""
    with _writing(path):
        write_atomic(path / PLAN, encode_summary(plan))
    write_fleet(path, fleet)


def board_folder(host: str, fleet: Fleet) -> str:
    """Returns the name for a new board's folder, which is the host's own where that is safe."""
    taken = {name.casefold() for name in (*_TAKEN, *(board.folder for board in fleet.boards))}
    name = printable(host).replace("/", "_")[:_LONGEST_NAME]
    while not name or name.startswith(".") or name.casefold() in taken:
        name = f"_{name}"
    return name


def unpack_run(archive: Path, run: Path) -> None:
    """Lays a board's run over what came back earlier. The folder is readable at every moment.

    Only a run's own kind of file is taken: nothing hidden, no link, and nothing outside `run`.
    """
    with _writing(run), tarfile.open(archive) as packed:
        files = {PurePosixPath(each.name): each for each in packed if each.isfile()}
        # The records go last, so that no saved repeat ever lacks its launches.
        for name in sorted(files, key=lambda each: (len(each.parts) == 1, each.name == SUMMARY)):
            source = packed.extractfile(files[name])
            if source is None or name.is_absolute() or any(p.startswith(".") for p in name.parts):
                continue
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomic(run / name, source.read())
        if PurePosixPath(JOURNAL) not in files:
            (run / JOURNAL).unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, tarfile.TarError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise MachineError(
            f"Cannot write to {printable(str(path))}: {cause}. The boards keep what they have "
            "measured. Make room or mend the permissions, then run the same command with --resume."
        ) from None
