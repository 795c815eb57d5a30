"""Joins the boards' shares of a split sweep into one ordinary run, in the fleet's own folder."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bench.errors import InputError
from bench.files.writing import PARTIAL_SUFFIX, explained_failure, write_atomic
from bench.model.fleet import BoardRecord, Fleet, FleetRuns
from bench.model.machine import machine_of, unlike
from bench.model.peaks import Arithmetic, Bandwidth, Peaks
from bench.model.summary import SUMMARY, CaseRecord, Summary
from bench.store.archive import LAUNCHES, launch_file, trace_file
from bench.store.writer import encode_summary
from bench.sudo import hand_back
from bench.text import counted, listed, quote

_MOST_NAMES = 5


def join_runs(runs: FleetRuns) -> Summary:
    """Returns one run with the cases of every board's share. There must be at least one run.

    It refuses boards that differ in hardware, mode or versions, whose times cannot be added up.
    """
    shares = runs.summaries
    if differences := unlike({host: machine_of(share) for host, share in shares.items()}):
        raise InputError(
            f"The boards' runs cannot be joined. {' '.join(differences)} Each board's own run is "
            "intact. Make the boards alike, or leave some out with --limit, and sweep again."
        )
    first = next(iter(shares.values()))
    cases = _cases(runs)
    gaps = list(_missing_layers(runs.fleet, cases))
    joined = replace(
        first,
        complete=not gaps and all(share.complete for share in shares.values()),
        quick=any(share.quick for share in shares.values()),
        started=min(share.started for share in shares.values()),
        # This is the name of a run that was given no --board, so any boards of this kind match it.
        board=first.environment.get("model") or first.environment.get("device"),
        environment=_agreed([share.environment for share in shares.values()]),
        peaks=_highest([share.peaks for share in shares.values() if share.peaks]),
        warnings=[*gaps, *_attributed({host: each.warnings for host, each in shares.items()})],
        notes=_attributed({host: each.notes for host, each in shares.items()}),
        cases=cases,
    )
    joined.format = joined.needed_format
    return joined


def save_joined_run(folder: Path, fleet: Fleet, joined: Summary) -> None:
    """Saves a joined run in its fleet's folder. The raw data goes first, as in any run."""
    folders = {board.host: folder / board.folder for board in fleet.boards}
    with explained_failure(folder):
        (folder / LAUNCHES).mkdir(exist_ok=True)
        for record in joined.cases:
            sources = _raw_files(folders[record.timed_on or ""], record)
            for source, target in zip(sources, _raw_files(folder, record), strict=True):
                _bring(source, target)
        write_atomic(folder / SUMMARY, encode_summary(joined))
    hand_back(folder)


def _cases(runs: FleetRuns) -> list[CaseRecord]:
    """Returns the cases of all shares in the config's order, each marked with its board."""
    by_id: dict[str, CaseRecord] = {}
    for board in runs.fleet.boards:
        for record in _share_of(board, runs):
            if record.id in by_id:
                raise InputError(
                    f"The boards' runs cannot be joined: {quote(by_id[record.id].timed_on or '')} "
                    f"and {quote(board.host)} both hold a case of {quote(record.layer)}. Sweep "
                    "again into a new folder."
                )
            by_id[record.id] = replace(record, timed_on=board.host)

    layers = {name: place for place, name in enumerate(runs.fleet.layers)}
    labels = (label for share in runs.summaries.values() for label in share.cudnns)
    cudnns = {label: place for place, label in enumerate(dict.fromkeys(labels))}

    def place(record: CaseRecord) -> tuple[int, int]:
        return cudnns.get(record.cudnn or "", 0), layers.get(record.layer, len(layers))

    return sorted(by_id.values(), key=place)


def _share_of(board: BoardRecord, runs: FleetRuns) -> list[CaseRecord]:
    """Returns the cases of a board's run that belong to the layers that it was given."""
    cases = runs.summaries[board.host].cases if board.host in runs.summaries else []
    if board.layers is None:
        return cases
    given = set(board.layers)
    return [record for record in cases if record.layer in given]


def _missing_layers(fleet: Fleet, cases: Sequence[CaseRecord]) -> Iterator[str]:
    """Yields a warning if some layers have no row at all, since no total could then name them."""
    owners = {layer: board.host for board in fleet.boards for layer in board.layers or ()}
    present = {record.layer for record in cases}
    missing = [name for name in dict.fromkeys((*fleet.layers, *owners)) if name not in present]
    if missing:
        hosts = [owners[name] for name in missing if name in owners]
        whose = f", from the share of {listed(hosts, most=_MOST_NAMES)}" if hosts else ""
        yield (
            f"Every total and table lacks {counted(len(missing), 'layer')}{whose}: "
            f"{listed(missing, most=_MOST_NAMES)}."
        )


def _agreed(environments: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Returns what the boards' environments have in common. A disputed value becomes unknown."""
    agreed: dict[str, Any] = {}
    for field in dict.fromkeys(field for each in environments for field in each):
        known = [each[field] for each in environments if each.get(field) is not None]
        if known and all(isinstance(value, list) for value in known):
            agreed[field] = [item for item in known[0] if all(item in each for each in known)]
        else:
            agreed[field] = known[0] if known and known.count(known[0]) == len(known) else None
    return agreed


def _highest(peaks: Sequence[Peaks]) -> Peaks | None:
    """Returns the best that any board attained. Each measured only its own layers' precisions."""
    if not peaks:
        return None

    def widest(copies: Iterable[Bandwidth | None]) -> Bandwidth | None:
        return max(filter(None, copies), key=lambda copy: copy.gbps, default=None)

    arithmetic: dict[tuple[str, str | None], Arithmetic] = {}
    for rate in (rate for each in peaks for rate in each.arithmetic):
        best = arithmetic.get((rate.precision, rate.cudnn))
        if best is None or rate.tflops > best.tflops:
            arithmetic[rate.precision, rate.cudnn] = rate
    return replace(
        peaks[0],
        launch_ns=min((each.launch_ns for each in peaks if each.launch_ns), default=None),
        memory=widest(each.memory for each in peaks),
        l2=widest(each.l2 for each in peaks),
        arithmetic=list(arithmetic.values()),
    )


def _attributed(texts: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns each board's warnings or notes once, followed by the boards that gave them."""
    hosts_by_text: dict[str, list[str]] = {}
    for host, own in texts.items():
        for text in own:
            hosts_by_text.setdefault(text, []).append(host)
    return [
        f"{text} (On {listed(hosts, most=_MOST_NAMES)}.)" for text, hosts in hosts_by_text.items()
    ]


def _raw_files(run: Path, record: CaseRecord) -> list[Path]:
    launches = [launch_file(run, record.id, repeat) for repeat in range(len(record.repeats))]
    return [*launches, trace_file(run, record.id)] if record.trace else launches


def _bring(source: Path, target: Path) -> None:
    """Makes `target` a hard link to `source`, or a copy on a file system that has no links.

    A source that is missing is left for the readers of the joined run to name.
    """
    if not source.is_file() or (target.is_file() and _stamp(source) == _stamp(target)):
        return
    target.parent.mkdir(exist_ok=True)
    partial = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
    partial.unlink(missing_ok=True)
    try:
        os.link(source, partial)
    except OSError:
        shutil.copy2(source, partial)
    partial.replace(target)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
