"""Reads and writes a fleet's folder, which holds `fleet.json` and a run for each board."""

import os
from collections import Counter
from pathlib import Path

import msgspec

from bench.errors import InputError, MachineError
from bench.files.limits import RUN_FILE
from bench.files.opening import read_whole
from bench.files.writing import write_atomic
from bench.model.fleet import FLEET, FORMAT, BoardRecord, BoardState, Fleet, FleetRuns
from bench.model.summary import SUMMARY
from bench.store.reader import decode_versioned, read_summary
from bench.text import natural_order, printable, quote


def is_fleet(folder: Path) -> bool:
    """Tells whether a folder has a `fleet.json`, or is no run itself but has runs directly in it.

    The second is what a shell loop over boards leaves.
    """
    if os.path.lexists(folder / FLEET):
        return True
    return not os.path.lexists(folder / SUMMARY) and bool(_run_folders(folder))


def has_separate_runs(folder: Path) -> bool:
    """Tells whether a folder is a fleet's, and not also the run that joins its boards' shares."""
    return is_fleet(folder) and not os.path.lexists(folder / SUMMARY)


def read_fleet(folder: Path) -> Fleet:
    """Reads a fleet's record. In a folder of runs that has none, each run's folder is a host."""
    path = folder / FLEET
    if not os.path.lexists(path) and is_fleet(folder):
        names = _run_folders(folder)
        return Fleet(
            boards=[BoardRecord(host=_text(n), folder=n, state=BoardState.DONE) for n in names]
        )
    name = printable(str(path))
    try:
        fleet = decode_versioned(read_whole(path, RUN_FILE), name, Fleet, FORMAT)
        _check_boards(fleet)
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror}. Give the folder that `sweep --on` wrote."
        ) from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{name} is damaged or is not a fleet's record: {error}. Copy it again, or remove it "
            "to have the runs beside it read by their folders' names."
        ) from None
    return fleet


def write_fleet(folder: Path, fleet: Fleet) -> None:
    """Saves a fleet's record in its folder, whole or not at all."""
    try:
        write_atomic(folder / FLEET, msgspec.json.format(msgspec.json.encode(fleet)) + b"\n")
    except OSError as error:
        raise MachineError(
            f"Cannot write to {printable(str(folder))}: {error.strerror}. Make room or mend the "
            "permissions, then run the same command with --resume."
        ) from None


def read_fleet_runs(folder: Path) -> FleetRuns:
    """Reads a fleet's record and its runs. A run that cannot be read costs only its board."""
    fleet = read_fleet(folder)
    summaries, damaged = {}, {}
    for board in fleet.boards:
        try:
            if has_run(folder, board):
                summaries[board.host] = read_summary(folder / board.folder / SUMMARY)
        except InputError as error:
            damaged[board.host] = str(error)
    return FleetRuns(fleet, summaries, damaged)


def board_folders(folder: Path) -> list[Path]:
    """Returns the folders of a fleet's boards that are done, or have brought part of a run back."""
    return [folder / each.folder for each in read_fleet(folder).boards if has_run(folder, each)]


def has_run(folder: Path, board: BoardRecord) -> bool:
    """Tells whether a board has a run in the fleet's folder, or should have one by its state."""
    is_due = board.state is BoardState.DONE and board.layers != []
    return is_due or os.path.lexists(folder / board.folder / SUMMARY)


def _run_folders(folder: Path) -> list[str]:
    """Returns the names of the runs directly in a folder.

    Hidden ones are left out, and so is a link to another of them, such as `latest`.
    """
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    runs = [n for n in names if not n.startswith(".") and os.path.isfile(folder / n / SUMMARY)]
    links = {name for name in runs if os.path.islink(folder / name)}
    real = {os.path.realpath(folder / name) for name in runs if name not in links}
    twice = {name for name in links if os.path.realpath(folder / name) in real}
    return sorted(set(runs) - twice, key=natural_order)


def _text(name: str) -> str:
    """Spells out the bytes of a folder's name that are not UTF-8, which JSON could not hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _check_boards(fleet: Fleet) -> None:
    """Raises a ValueError unless each board has a name and a sub-folder of its own."""
    for board in fleet.boards:
        if board.folder in ("", ".", "..") or "/" in board.folder or "\0" in board.folder:
            raise ValueError(
                f"the folder of {quote(board.host)}, {quote(board.folder)}, is not the name of a "
                "sub-folder"
            )
    for field in ("host", "folder"):
        for value, count in Counter(getattr(board, field) for board in fleet.boards).items():
            if count > 1:
                raise ValueError(f"{count} boards have the {field} {quote(value)}")
