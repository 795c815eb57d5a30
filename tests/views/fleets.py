"""Writes the folders of made-up fleets. None of their times was measured anywhere."""

import random

from bench.model.fleet import BoardRecord, BoardState, Fleet, FleetRuns
from bench.store.fleet import write_fleet
from bench.store.writer import encode_summary
from tests.views.summaries import GEMM, PRECOMP, record, summary

LAYERS = {"stem": (400, 1), "block": (200, 3), "head": (100, 1)}  # µs with GEMM, and the count
ORIN = {"device": "SIMULATED Orin", "cudnn": "9.3.0", "power_mode": "MAXN", "gpu_max_mhz": 1300}


def board_run(host, scale=1.0, *, precomp=1.5, layers=LAYERS, noise=0.002, machine=(), **fields):
    """A board's run. Its total is 1,100 µs times `scale`; PRECOMP takes `precomp` times GEMM."""
    rounds = [random.Random(f"{host} {n}").gauss(1, noise) for n in range(5)]
    cases = [
        record(name, [time * factor * scale * each for each in rounds], layer=layer, count=count)
        for layer, (time, count) in layers.items()
        for name, factor in ((GEMM, 1), (PRECOMP, precomp))
    ]
    return summary(*cases, board=host, environment=ORIN | dict(machine), **fields)


def fleet_runs(*runs, others=(), **fields):
    """A fleet in which these runs are done, followed by the records of some other boards."""
    boards = [
        BoardRecord(
            host=run.board,
            folder=f"b{number}" if not run.board.replace("-", "").isalnum() else run.board,
            state=BoardState.DONE if run.complete else BoardState.INTERRUPTED,
            layers=list(dict.fromkeys(c.layer for c in run.cases)) if fields.get("split") else None,
        )
        for number, run in enumerate(runs)
    ]
    fleet = Fleet(name="example", boards=[*boards, *others], **fields)
    return FleetRuns(fleet, {run.board: run for run in runs})


def write_runs(folder, *runs, **fields):
    """The folder of such a fleet, without raw data."""
    made = fleet_runs(*runs, **fields)
    folder.mkdir(parents=True, exist_ok=True)
    for board, run in zip(made.fleet.boards, runs, strict=False):
        (folder / board.folder).mkdir(exist_ok=True)
        (folder / board.folder / "summary.json").write_bytes(encode_summary(run))
    write_fleet(folder, made.fleet)
    return folder


def absent(host, state=BoardState.UNREACHABLE, reason="No route to host.", **fields):
    """The record of a board that brought nothing back."""
    return BoardRecord(host=host, folder=host, state=state, reason=reason, **fields)
