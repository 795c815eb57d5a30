"""Sweeps one plan on several boards: decides what each is to do, and keeps the fleet's record."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from bench.board.privacy import scrub
from bench.config.plan import Plan
from bench.config.rerun import summary_of_plan
from bench.errors import InputError, MachineError
from bench.model.fleet import BoardRecord, BoardState, Fleet
from bench.model.machine import unlike
from bench.model.summary import Summary
from bench.runner import resume
from bench.runner.cudnns import CudnnInstall, on_each
from bench.runner.fleet.hosts import Host, Shelf
from bench.runner.fleet.jobs import BoardJob, Dispatcher, job_name
from bench.runner.fleet.lines import board_lines
from bench.runner.fleet.parcels import pack_program
from bench.runner.fleet.shares import layer_names, share_of, share_out
from bench.runner.fleet.signals import noted_signals
from bench.runner.progress import say
from bench.store.fleet import write_fleet
from bench.store.fleet_writer import begin_fleet, board_folder, fleet_folder
from bench.store.reader import read_summary
from bench.store.writer import encode_summary
from bench.text import counted, printable

_MOST_REASONS = 5


@dataclass(frozen=True)
class FleetOptions:
    """The flags of `sweep` that bear on a fleet."""

    resume: bool = False
    split: bool = False
    quick: bool = False
    nvtx: bool = False
    label: str | None = None


@dataclass(frozen=True)
class FleetEnding:
    """How a fleet's sweep has ended."""

    fleet: Fleet
    interrupted: bool  # A signal came. The boards' states say which of them were stopped.


def sweep_fleet(plan: Plan, shelf: Shelf, folder: Path, options: FleetOptions) -> FleetEnding:
    """Has every board measure what the fleet's folder still lacks, and brings the runs back."""
    plan = replace(
        plan,
        notes=tuple(map(scrub, plan.notes)),
        overrides=tuple(scrub(printable(each)) for each in plan.overrides),
    )
    with (
        fleet_folder(folder, resume=options.resume) as earlier,
        TemporaryDirectory(prefix="bench-") as scratch,
        noted_signals() as wishes,
    ):
        if earlier:
            fleet, planned = earlier
            _check_same_sweep(fleet, planned, plan, options)
        else:
            fleet = _new_fleet(plan, options.split)
            planned = msgspec.structs.replace(
                summary_of_plan(plan), label=options.label, quick=options.quick
            )
        hosts = _due_hosts(shelf.hosts, fleet, folder, resumed=bool(earlier))
        if not hosts:
            say("These boards have nothing left to measure.")
            write_fleet(folder, fleet)
            return FleetEnding(fleet, interrupted=False)

        say(f"{counted(len(hosts), 'board')}: saving in {printable(str(folder))}")
        parcels = {} if all(host.has_bench for host in hosts) else pack_program(Path(scratch))
        with board_lines([host.name for host in hosts]) as show:
            dispatcher = Dispatcher(shelf.source, folder, Path(scratch), parcels, wishes, show)
            jobs = _jobs(hosts, fleet)
            if not earlier and fleet.split:
                jobs = _share_among_ready(jobs, fleet, plan, dispatcher)
            whole = None if fleet.split else _encoded(plan)
            for job in jobs:
                job.plan = whole or _encoded(share_of(plan, job.record.layers))
                job.arguments = _arguments(job.host, planned, options.nvtx)
            if not earlier:
                begin_fleet(folder, fleet, planned)
            dispatcher.carry_out(jobs, lambda: write_fleet(folder, fleet))
            write_fleet(folder, fleet)
            dispatcher.forget(jobs)
        return FleetEnding(fleet, interrupted=wishes.any)


def _encoded(plan: Plan) -> bytes:
    return encode_summary(summary_of_plan(plan))


def _new_fleet(plan: Plan, split: bool) -> Fleet:
    return Fleet(
        id=secrets.token_hex(8),
        name=plan.name,
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        split=split,
        layers=layer_names(plan) if split else [],
        boards=[],
    )


def _check_same_sweep(fleet: Fleet, planned: Summary, plan: Plan, options: FleetOptions) -> None:
    """Refuses to resume with another config or other flags. A flag that is left out is kept."""
    if tuple(copy.get("cudnn_path") for copy in planned.cudnns.values()) != plan.cudnns:
        raise InputError(
            "Cannot resume with other copies of cuDNN. Give --cudnn as it was, or give the "
            "fleet's folder as the config."
        )
    installs = [CudnnInstall(label, {}) for label in planned.cudnns]
    resume.check_same_cases(planned, on_each(plan, installs))
    resume.check_quick(planned, options.quick)
    if options.split and not fleet.split:
        raise InputError("Cannot resume with --split a sweep that began without. Leave it out.")


def _due_hosts(hosts: Sequence[Host], fleet: Fleet, folder: Path, resumed: bool) -> list[Host]:
    """Returns the hosts that have work to do, and gives each new one a record.

    A split keeps its shares when it is resumed, so a board that has none leaves the fleet.
    """
    if resumed and fleet.split:
        fleet.boards = [board for board in fleet.boards if board.layers]
    else:
        known = {board.host for board in fleet.boards}
        for host in hosts:
            if host.name not in known:
                record = BoardRecord(host=host.name, folder=board_folder(host.name, fleet))
                fleet.boards.append(record)
    due = {board.host for board in fleet.boards if not _is_finished(board, folder)}
    return [host for host in hosts if host.name in due]


def _is_finished(board: BoardRecord, folder: Path) -> bool:
    if board.state is not BoardState.DONE:
        return False
    try:
        summary = read_summary(folder / board.folder)
    except InputError:
        return False
    return summary.complete and not summary.killed_cases


def _jobs(hosts: Sequence[Host], fleet: Fleet) -> list[BoardJob]:
    records = {board.host: board for board in fleet.boards}
    return [BoardJob(host, records[host.name], job_name(fleet.id, host)) for host in hosts]


def _share_among_ready(
    checks: Sequence[BoardJob], fleet: Fleet, plan: Plan, dispatcher: Dispatcher
) -> list[BoardJob]:
    """Runs `doctor` on every board, and shares the layers among those that pass.

    Nothing is saved yet, so a split that is refused leaves no folder behind.
    """
    dispatcher.carry_out(checks, lambda: None)
    ready = [job for job in checks if job.record.state is BoardState.DONE]
    try:
        if dispatcher.wishes.any:
            raise KeyboardInterrupt
        _require_alike(ready, checks)
    except BaseException:
        dispatcher.forget(checks)
        raise
    shares = share_out(plan, [job.host.name for job in ready])
    for job in checks:
        job.record.layers = shares.get(job.host.name, [])
    spare = [job for job in ready if not job.record.layers]
    for job in spare:
        dispatcher.show(job.host.name, "Not needed, since there are more boards than layers")
        fleet.boards.remove(job.record)
    dispatcher.forget([job for job in checks if not job.record.layers])
    sharing = [job for job in ready if job.record.layers]
    for job in sharing:
        job.record.state = BoardState.PENDING
    return _jobs([job.host for job in sharing], fleet)


def _require_alike(ready: Sequence[BoardJob], checks: Sequence[BoardJob]) -> None:
    if not ready:
        reasons = (f"  {printable(job.host.name)}: {job.record.reason}" for job in checks)
        lines = ["No board is ready, so there is none to share the layers.", *reasons]
        raise MachineError("\n".join(lines[: 1 + _MOST_REASONS]))
    environments = {}
    for job in ready:
        checkup = job.ending.checkup if job.ending else None
        if checkup is None or not checkup.environment:
            raise InputError(
                f"The bench on {printable(job.host.name)} is too old to say what kind of board "
                "that is, which --split has to know. Upgrade it, or remove its `bench_command`."
            )
        environments[job.host.name] = checkup.environment
    if differences := unlike(environments):
        raise InputError(
            "\n  ".join(["--split needs boards of one kind, and these are not.", *differences])
            + "\nPick boards of one kind with --limit, or leave out --split."
        )


def _arguments(host: Host, planned: Summary, nvtx: bool) -> list[str]:
    """Returns the flags of a board's own sweep. With `=`, a value may start with a dash."""
    arguments = [f"--board={host.name}"]
    if planned.label is not None:
        arguments.append(f"--label={planned.label}")
    return arguments + ["--quick"] * planned.quick + ["--nvtx"] * nvtx
