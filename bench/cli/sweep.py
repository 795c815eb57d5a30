"""Runs `bench sweep`, which measures a config and shows the result."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.html import save_run_page
from bench.cli.planning import ConfigArgument, DimOption, SetOption, read_plan
from bench.cli.screen import FullOption
from bench.errors import InputError
from bench.invocation import command

if TYPE_CHECKING:
    from bench.analysis.sweep import SweepResult
    from bench.config.plan import Plan
    from bench.model.summary import Summary

_NOTHING_MEASURED = "empty"


def sweep(
    config: ConfigArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run folder; by default, under results/.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the cases, their memory and time. Needs no GPU.")
    ] = False,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick",
            help="Only choose: drop clear losers early, and skip gaps, graphs and traces.",
        ),
    ] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish an interrupted run.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Keep cases whose id matches.")
    ] = None,
    overrides: SetOption = None,
    dim: DimOption = None,
    cudnn: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH|VERSION",
            help="Also measure this copy of cuDNN. A version, such as 9.24, is installed with pip.",
        ),
    ] = None,
    label: Annotated[str | None, typer.Option(help="A note to store with the run.")] = None,
    board: Annotated[
        str | None, typer.Option(metavar="NAME", help="Tells this board from others like it.")
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(
            metavar="INVENTORY",
            help="Sweep these boards at once over SSH: an Ansible inventory, or host1,host2.",
        ),
    ] = None,
    limit: Annotated[
        str | None,
        typer.Option(metavar="PATTERN", help="With --on: only the hosts or groups that match."),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="With --on: share the layers among boards of one kind.")
    ] = False,
    fail_on: Annotated[
        str,
        typer.Option(metavar="LIST", help="What gives exit status 1; `none` for nothing."),
    ] = "wrong,failed,crashed,timeout,empty",
    nvtx: Annotated[
        bool, typer.Option("--nvtx", help="Mark cases, passes and steps, for a run under nsys.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    full: FullOption = False,
) -> None:
    """Run every case of a config, and say which algorithm and workspace to use."""
    from bench.runner.cudnns import find_installs, on_each, with_cudnns

    failures = _failures(fail_on)
    _check_fleet_flags(on, limit, split, board)
    plan = read_plan(config, only, overrides, dim, full=full)
    if on is not None:
        from bench.cli import fleet
        from bench.runner.fleet.controller import FleetOptions
        from bench.runner.fleet.hosts import find_hosts

        plan, shelf = with_cudnns(plan, cudnn or ()), find_hosts(on, limit)
        if dry_run:
            fleet.describe_boards(plan, shelf, split)
            _print_plan(plan, quick, json, full)
            return
        folder = out or _fleet_folder(config, plan, resume)
        options = FleetOptions(resume, split, quick, nvtx, _text(label))
        has_failed = partial(_has_failed, failures=failures)
        raise typer.Exit(
            fleet.sweep_boards(plan, shelf, folder, options, has_failed, json=json, full=full)
        )

    installs = find_installs(plan, cudnn or ())
    plan = on_each(plan, installs)
    if dry_run:
        _print_plan(plan, quick, json, full)
        return

    from bench.analysis.sweep import SweepResult
    from bench.runner.progress import say
    from bench.runner.run import RunLabels, carry_out
    from bench.runner.sweep import Sweep
    from bench.store.writer import RunWriter
    from bench.views.sweep.document import render_files

    folder = out or _default_folder(config, plan, resume)
    with RunWriter(folder, lambda saved: render_files(SweepResult(saved)), resume=resume) as run:
        try:
            summary = carry_out(
                Sweep(), plan, installs, run, RunLabels(_text(label), _text(board)), nvtx, quick
            )
        except KeyboardInterrupt:
            if (folder / "summary.json").exists():
                say("Interrupted. Every finished measurement is saved. To go on:")
                say(f"  {command('sweep', folder, '--resume')}")
            raise typer.Exit(130) from None
        result = SweepResult(summary)
        page = save_run_page(folder, result)
    _print_results(result, folder, page, only or [], json, full)
    raise typer.Exit(int(_has_failed(summary, failures)))


def _check_fleet_flags(on: str | None, limit: str | None, split: bool, board: str | None) -> None:
    if on is None and (split or limit is not None):
        flag = "--split" if split else "--limit"
        raise InputError(f"{flag} is for a sweep of several boards. Name them with --on.")
    if on is not None and board is not None:
        raise InputError(
            "With --on, each board has its name from the inventory. Leave out --board."
        )


def _text(argument: str | None) -> str | None:
    """Replaces bytes that the locale cannot decode, which would make the summary unwritable."""
    return argument and argument.encode(errors="replace").decode()


def _failures(fail_on: str) -> set[str]:
    from bench.model.summary import FAULTS
    from bench.runner.progress import say

    known = [*(status.value for status in FAULTS), _NOTHING_MEASURED]
    words = set(fail_on.lower().replace(",", " ").split())
    if not words:
        say(
            "Warning: --fail-on is empty, so nothing will give exit status 1. If it came from a "
            "variable, check that it is set. To mean this, write --fail-on none."
        )
    chosen = words - {"none"}
    if unknown := sorted(chosen - set(known)):
        raise InputError(
            f"--fail-on does not know {unknown[0]!r}. Give `none`, or some of {', '.join(known)}."
        )
    return chosen


def _default_folder(config: str, plan: "Plan", resume: bool) -> Path:
    from bench.model.summary import SUMMARY
    from bench.store.reader import run_folder
    from bench.store.writer import new_run_folder, unfinished_run

    if not resume:
        return new_run_folder(plan.name)
    source = Path(config)
    if source.name == SUMMARY or (source / SUMMARY).exists():
        return run_folder(source)
    return unfinished_run(plan.name)


def _fleet_folder(config: str, plan: "Plan", resume: bool) -> Path:
    from bench.model.fleet import FLEET
    from bench.store.writer import new_run_folder

    if not resume:
        return new_run_folder(plan.name)
    if not (Path(config) / FLEET).exists():
        raise InputError("Name the folder of the sweep to resume, with --out FOLDER or as CONFIG.")
    return Path(config)


def _print_plan(plan: "Plan", quick: bool, json: bool, full: bool) -> None:
    import msgspec

    from bench.config.estimate import estimate
    from bench.config.peaks import wants_peaks
    from bench.model.records import new_record
    from bench.views.sweep.plan import print_plan, refusal_lines

    records = [new_record(case) for case in plan.cases]
    time = estimate(plan.cases, quick=quick, peaks=wants_peaks(plan.config))
    refusals = refusal_lines(plan.cases)
    if json:
        typer.echo("".join(f"{line}\n" for line in refusals), err=True, nl=False)
        document = {"estimate_ns": time.likely_ns, "cases": records}
        sys.stdout.buffer.write(msgspec.json.encode(document) + b"\n")
    else:
        print_plan(plan.name, records, time.likely_ns, time.most_ns, refusals, full=full)


def _print_results(
    result: "SweepResult", folder: Path, page: Path | None, only: list[str], json: bool, full: bool
) -> None:
    from rich.console import Console

    from bench.model.summary import SUMMARY
    from bench.render.screen import whole
    from bench.render.terminal import print_document
    from bench.store.writer import encode_summary
    from bench.views.sweep.printing import names_one_layer, print_sweep
    from bench.views.sweep.screen.next_steps import StoredRun, next_steps

    run = StoredRun(folder, result.summary.cases, page=page, baseline=folder / SUMMARY)
    if json:
        sys.stdout.buffer.write(encode_summary(result.summary))
        print_document(whole([next_steps(result, run)]), Console(stderr=True))
    else:
        print_sweep(result, run, folder, full=full or names_one_layer(result, only))


def _has_failed(summary: "Summary", failures: set[str]) -> bool:
    from bench.model.summary import Status

    outcomes = {record.status.value for record in summary.cases}
    if Status.OK.value not in outcomes:
        outcomes.add(_NOTHING_MEASURED)
    return bool(outcomes & failures)
