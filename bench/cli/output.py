"""Decides whether a file that a user asks for may be written, so that it costs them no other.

A command passes their names to `check_outputs` with those of its inputs, and then writes each
through `write_output`.
"""

import errno
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from bench import sudo
from bench.errors import BenchError, InputError
from bench.files.kinds import HEAD_BYTES, FileKind, is_binary, kind_of
from bench.files.writing import explained_failure, is_stream, write_atomic, write_file, write_stream
from bench.text import printable

if TYPE_CHECKING:
    from bench.analysis.sweep import SweepResult

_VALUABLE = {
    FileKind.ONNX: "a model",
    FileKind.RUN: "a run",
    FileKind.CUDNN_LOG: "a cuDNN log",
    FileKind.SHAPE_TABLE: "a table of layers",
}

STDOUT = "-"  # This stands for standard output in place of a file.


def check_outputs(paths: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuses, before any work is done, outputs that cannot be written or would cost a file."""
    files = [path for path in paths if path is not None and not is_stream(path)]
    if len({os.path.realpath(path) for path in files}) < len(files):
        raise InputError("Two outputs have the same file name. Give each its own.")
    read = list(inputs)
    for path in files:
        with explained_failure(path):
            _refuse_input(path, read)
            _refuse_bad_place(path)
            _refuse_valuable(path)


def write_output(
    path: Path,
    content: bytes | Iterable[bytes],
    *,
    replaces: Callable[[bytes], bool] | None = None,
    make_folder: bool = False,
    of_run: bool = False,
) -> None:
    """Writes a file whole or not at all, and hands it back under sudo.

    It replaces any file but a run, trace, config or model. Where `replaces` is given, that decides
    instead. It sees the old file's start, which is longer than `content` if the file is. An empty
    file, a pipe and a device can always be written.

    `of_run` marks a file that bench derives from a run, in the run's folder. It is always replaced,
    and a link in its place is not followed, since the folder may have come from anywhere.
    """
    pieces = [content] if isinstance(content, bytes) else content
    with explained_failure(path):
        if of_run:
            write_atomic(path, pieces)
            sudo.hand_back(path)
        elif is_stream(path):
            write_stream(path, pieces)
        else:
            if replaces is None:
                _refuse_valuable(path)
            else:
                pieces = [data := b"".join(pieces)]
                _refuse_unless(replaces, path, max(HEAD_BYTES, len(data) + 1))
            write_file(path, pieces, make_folder)


def write_markdown(target: str, text: str) -> None:
    """Writes the file that `--markdown` asked for, or prints the text if the file is `-`."""
    if target == STDOUT:
        typer.echo(text.encode(), nl=False)
    else:
        write_output(Path(target), text.encode(), make_folder=True)
        print(printable(f"Wrote {target}"), file=sys.stderr)


def _refuse_input(path: Path, inputs: Iterable[Path]) -> None:
    if os.path.isfile(path) and any(
        os.path.exists(each) and path.samefile(each) for each in inputs
    ):
        raise InputError(
            printable(f"{path} is the input, and is not overwritten. Name another file.")
        )


def _refuse_bad_place(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if not path.exists():
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise OSError(errno.EACCES, printable(f"{folder} is not a writable folder"))


def _refuse_unless(replaces: Callable[[bytes], bool], path: Path, size_bytes: int) -> None:
    old = _start_of(path, size_bytes)
    if old.strip() and not replaces(old):
        raise InputError(printable(f"{path} exists, and was left as it is. Remove or rename it."))


def _refuse_valuable(path: Path) -> None:
    old = _start_of(path, HEAD_BYTES)
    if old.strip() and (what := _valuable_content(Path(os.path.realpath(path)), old)):
        raise InputError(printable(f"{path} is {what}, and is not overwritten. Name another file."))


def _start_of(path: Path, size_bytes: int) -> bytes:
    if not os.path.exists(path):
        return b""
    with path.open("rb") as file:  # This refuses a folder too.
        return file.read(size_bytes)


def _valuable_content(path: Path, head: bytes) -> str | None:
    """Returns what the file is, such as "a run", if it is a run, trace, config or model."""
    from bench.store.reader import is_run_file

    if is_run_file(path):
        return "part of a run"
    kind = kind_of(head)
    what = _VALUABLE.get(kind) if kind else None
    if what is None and is_binary(head):
        what = "a binary file, such as a trace or a model"  # bench writes only text.
    elif what is None and kind and kind.commands:
        what = "a trace" if "explain" in kind.commands else kind.noun
    elif what is None and path.suffix.lower() in (".yaml", ".yml"):
        what = "a config"
    return None if what and _is_own_output(head) else what


def _is_own_output(head: bytes) -> bool:
    """Recognises those of bench's own outputs that can pass for a trace, a run or a table."""
    from bench.render.html import PAGE_START
    from bench.views.compare.exports import JUNIT_START
    from bench.views.explain.exports import GAPS_CSV_START, PERFETTO_START
    from bench.views.history.exports import EXPORT_START

    return head.startswith((PAGE_START, JUNIT_START, GAPS_CSV_START, PERFETTO_START, EXPORT_START))


def write_or_print(name: str, data: bytes) -> None:
    """Writes a file and any folder that it needs, or prints the data if the name is STDOUT."""
    if name == STDOUT:
        sys.stdout.buffer.write(data)
    else:
        write_output(Path(name), data, make_folder=True)


def rewrite_run_tables(folder: Path, result: "SweepResult") -> None:
    """Writes a stored run's summary.md and summary.csv again. A failure is only a warning."""
    from bench.views.sweep.document import render_files

    for name, data in render_files(result).items():
        try:
            write_output(folder / name, data, of_run=True)
        except BenchError as error:
            print(printable(f"warning: {name} was not rewritten: {error}"), file=sys.stderr)
