"""Turns whatever a person gives as CONFIG into a plan."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.config.document import MAX_BYTES
from bench.config.expand import plan_from_yaml, sweep_name
from bench.config.faults import Invalid
from bench.config.plan import Plan
from bench.config.rerun import read_rerun, with_overrides
from bench.errors import InputError
from bench.files.decoding import decode
from bench.files.kinds import FileKind, is_binary, wrong_kind
from bench.files.opening import OpenFile, opened
from bench.importers.config_text import config_text
from bench.importers.remarks import short_remarks, tally
from bench.importers.source import inventory_of
from bench.invocation import command
from bench.model.fleet import FLEET, PLAN
from bench.model.summary import SUMMARY
from bench.resources import ready_configs
from bench.selection import select
from bench.text import closest, printable
from bench.units import format_bytes

_READY_NAME = re.compile(r"(?:\./)?(?:configs/)?([^/]+?)(?:\.ya?ml)?")
_YAML_SUFFIXES = (".yaml", ".yml")
_IMPORT_SUFFIXES = (".onnx", ".csv", ".tsv", ".log")


def load_plan(
    source: str,
    only: Sequence[str] = (),
    overrides: Sequence[str] = (),
    dimensions: Sequence[str] = (),
) -> Plan:
    """Returns the plan of a YAML file, a ready config, a run, or any file that `import` reads.

    The other arguments hold the values of `--only`, `--set` and `--dim`. One InputError lists
    every fault.
    """
    plan = _read_plan(_locate(source), overrides, dimensions)
    if not only:
        return plan
    picked = select([case.id for case in plan.cases], only)
    return replace(plan, cases=tuple(plan.cases[index] for index in picked))


def _locate(source: str) -> Path:
    path = Path(os.path.expanduser(source))
    is_folder = os.path.isdir(path)
    if source and is_folder and os.path.exists(path / FLEET) and os.path.exists(path / PLAN):
        return path / PLAN
    if source and is_folder and os.path.exists(path / SUMMARY):
        return path / SUMMARY
    if not is_folder and os.path.lexists(path):
        return path
    ready = ready_configs()
    name = _READY_NAME.fullmatch(source.lower())
    if name and name[1] in ready:
        return ready[name[1]]
    if not source:
        cause = "CONFIG is empty."
    elif is_folder:
        cause = f"{printable(source)} is a folder with no {SUMMARY}."
        if os.path.exists(os.path.join(source, FLEET)):
            cause += " It is a fleet's, and each board's run is a folder in it."
    else:
        cause = f"There is no config {printable(source)}."
        if match := closest(path.stem, ready):
            cause += f" Did you mean {match}?"
    raise InputError(
        f"{cause} Give a YAML file, a model, a run, or one of the ready configs: "
        f"{', '.join(ready)}."
    )


def _read_plan(path: Path, overrides: Sequence[str], dimensions: Sequence[str]) -> Plan:
    try:
        with opened(path) as file:
            if _is_for_import(file):
                return _imported(file, overrides, dimensions)
            if file.kind not in (None, FileKind.CONFIG, FileKind.RUN):
                raise wrong_kind(path, file.kind, "a config")
            if dimensions:
                raise InputError(
                    f"--dim is for ONNX models, and {file.name} is not one. Leave it out; "
                    "for another batch size, write --set batch=8."
                )
            if file.kind is FileKind.RUN:
                return with_overrides(read_rerun(file), overrides, str(path))
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(str(path))}: {error.strerror}. Check the path and its owner."
        ) from None
    if len(file.head) > MAX_BYTES:
        raise InputError(
            f"{file.name} passes the limit of {format_bytes(MAX_BYTES)} for a config. "
            "Check that it is the right file, or split it."
        )
    return plan_from_yaml(decode(file.head), str(path), _default_name(path), overrides)


def _is_for_import(file: OpenFile) -> bool:
    if file.kind:
        return "import" in file.kind.commands or file.kind is FileKind.CHROME_TRACE
    suffix = file.path.suffix.lower()
    if suffix in _YAML_SUFFIXES:
        return False
    # A log can begin with much of the application's own output.
    is_long = len(file.head) > MAX_BYTES
    return is_long or file.gzipped or suffix in _IMPORT_SUFFIXES or is_binary(file.head)


def _imported(file: OpenFile, overrides: Sequence[str], dimensions: Sequence[str]) -> Plan:
    """Returns the plan of the config that `bench import` would write."""
    path = file.path
    inventory = inventory_of(file, dimensions)
    text = config_text(inventory, path.name)
    plan = plan_from_yaml(text, str(path), _default_name(path), overrides, numbered=False)
    notes = [f"{path.name} is {tally(inventory)}"]
    notes += short_remarks(inventory, f"come with: {command('import', path)}")
    if file.kind is FileKind.TORCH_TRACE:
        notes.append(f"To see why the GPU was idle in the trace itself: {command('explain', path)}")
    return replace(plan, notes=tuple(map(printable, (*notes, *plan.notes))))


def _default_name(path: Path) -> str:
    try:
        return sweep_name(path.stem)
    except Invalid:
        return "sweep"
