"""Turns whatever a person gives as CONFIG into a plan."""

import io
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
from bench.files.reading import Signature, decode, signature_of
from bench.importers.config_text import config_text, remarks, tally
from bench.importers.source import inventory_of, looks_importable
from bench.model.summary import SUMMARY
from bench.resources import ready_configs
from bench.selection import select
from bench.text import closest, printable
from bench.units import format_bytes

_READY_NAME = re.compile(r"(?:\./)?(?:configs/)?([^/]+?)(?:\.ya?ml)?")
_LAYERS_KEY = re.compile(
    r"""(^|[{,])[ \t]*["']?layers["']?[ \t]*:[ \t]*($|[-\[{#&*])""", re.IGNORECASE | re.MULTILINE
)
_LOG_RECORD = re.compile(r"^I! CuDNN \(v", re.MULTILINE)
_SUMMARY_KEY = re.compile(r'"(format|cases)"\s*:')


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
    else:
        cause = f"There is no config {printable(source)}."
        if match := closest(path.stem, ready):
            cause += f" Did you mean {match}?"
    raise InputError(
        f"{cause} Give a YAML file, a model, a run, or one of the ready configs: "
        f"{', '.join(ready)}."
    )


def looks_like_config(text: str) -> bool:
    """Tells whether the text has `layers`, the one key that every config has."""
    return bool(_LAYERS_KEY.search(text))


def _read_plan(path: Path, overrides: Sequence[str], dimensions: Sequence[str]) -> Plan:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
            text = decode(data)
            is_run = text.lstrip().startswith("{") and _SUMMARY_KEY.search(text)
            if not is_run and _is_for_import(path, data, text):
                return _imported(_from_start(file, data), path, overrides, dimensions)
        if dimensions:
            raise InputError(
                f"--dim is for ONNX models, and {printable(str(path))} is not one. Leave it out; "
                "for another batch size, write --set batch=8."
            )
        if is_run:
            return with_overrides(read_rerun(path, data), overrides, str(path))
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(str(path))}: {error.strerror}. Check the path and its owner."
        ) from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{printable(str(path))} passes the limit of {format_bytes(MAX_BYTES)} for a config. "
            "Check that it is the right file, or split it."
        )
    return plan_from_yaml(text, str(path), _default_name(path), overrides)


def _is_for_import(path: Path, data: bytes, text: str) -> bool:
    if signature_of(data) in (Signature.ONNX, Signature.GZIP) or _LOG_RECORD.search(text):
        return True  # These can hold any text, a config's keys included.
    if looks_like_config(text):
        return False
    # A log can begin with any amount of the application's own output.
    too_long = len(data) > MAX_BYTES and path.suffix.lower() not in (".yaml", ".yml")
    return too_long or looks_importable(path, data, text)


def _from_start(file: io.BufferedReader, already_read: bytes) -> io.BufferedReader:
    """Rewinds a file. What came through a pipe is held in memory instead."""
    if file.seekable():
        file.seek(0)
        return file
    return io.BufferedReader(io.BytesIO(already_read + file.read()))


def _imported(
    file: io.BufferedReader, path: Path, overrides: Sequence[str], dimensions: Sequence[str]
) -> Plan:
    """Returns the plan of the config that `bench import` would write."""
    inventory = inventory_of(file, path, dimensions)
    text = config_text(inventory, path.name)
    plan = plan_from_yaml(text, str(path), _default_name(path), overrides, numbered=False)
    notes = (f"{path.name} is {tally(inventory)}", *remarks(inventory), *plan.notes)
    return replace(plan, notes=tuple(map(printable, notes)))


def _default_name(path: Path) -> str:
    try:
        return sweep_name(path.stem)
    except Invalid:
        return "sweep"
