"""Saves a run's results as code, for `bench report --choices` and `--reproducer`."""

import hashlib
import sys
from pathlib import Path

from bench.analysis.sweep import SweepResult
from bench.cli.output import write_output
from bench.config.rerun import case_of
from bench.errors import InputError
from bench.model.summary import Summary
from bench.text import counted, printable
from bench.views.shipping.choices import JSON_START, choices_json, choices_of
from bench.views.shipping.header import HEADER_START, choices_header
from bench.views.shipping.reproducer import (
    Reproducer,
    build_command,
    one_case,
    recorded_case,
    reproducer_source,
)

_MOST_WARNINGS = 5
_FORMATS = {
    ".json": (choices_json, JSON_START),
    **dict.fromkeys((".h", ".hpp", ".cuh"), (choices_header, HEADER_START)),
}


def save_choices(result: SweepResult, path: Path) -> None:
    """Writes each layer's choice. It replaces an earlier file of choices, and no other file."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"--choices {printable(str(path))} names no format. "
            "End it in .json, or in .h for a C header."
        )
    render, start = _FORMATS[path.suffix.lower()]
    choices = choices_of(result)
    data = render(choices).encode()
    write_output(path, data, replaces=lambda old: old.startswith(start.encode()))
    doubtful = [layer for layer in choices.calls if not layer.certain]
    _say(
        *choices.warnings,
        *_warnings([f"no choice for {name}" for name in choices.without_choice], path),
        *_warnings(
            [f"the choice for {each.name} is uncertain: {each.doubt}" for each in doubtful], path
        ),
        f"Wrote {path}: {counted(len(choices.calls), 'choice')} for "
        f"{choices.device or 'an unknown GPU'} with cuDNN {choices.cudnn or 'of unknown version'}.",
    )


def _warnings(texts: list[str], path: Path) -> list[str]:
    lines = [f"Warning: {text}." for text in texts[:_MOST_WARNINGS]]
    if rest := texts[_MOST_WARNINGS:]:
        lines.append(f"{path} names {len(rest):,} more like that.")
    return lines


def reproducer_of(summary: Summary, pattern: str) -> Reproducer:
    """Returns the one case that `--reproducer` picks, checked as a config would be."""
    record = one_case(summary, pattern)
    return recorded_case(summary, record, case_of(summary, record))


def save_reproducer(summary: Summary, pattern: str) -> None:
    """Writes a reproducer to the working directory, under a name that its run and case decide."""
    reproducer = reproducer_of(summary, pattern)
    digest = hashlib.sha256(reproducer_source(reproducer, "").encode()).hexdigest()
    name = f"reproducer-{digest[:8]}.cpp"
    data = reproducer_source(reproducer, name).encode()
    write_output(Path(name), data, replaces=lambda old: old == data)
    _say(
        f"Wrote {name}, which repeats {reproducer.case.id}. Build and run it with:",
        f"  {' '.join(build_command(name))} && ./reproducer",
    )


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr)
