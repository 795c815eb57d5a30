"""Hands a trace to the reader of its kind, and says what any other file is."""

from collections.abc import Sequence
from pathlib import Path

from bench.errors import InputError
from bench.files.decoding import decode_sheet
from bench.files.kinds import HEAD_BYTES, FileKind, is_json, wrong_kind
from bench.files.limits import JSON_TRACE, TEXT_TRACE
from bench.files.opening import OpenFile, opened
from bench.files.trace_columns import find_header, is_trace_header, missing_title, plain_titles
from bench.model.timeline import Timeline, Totals
from bench.readers import database, nvprof_summary
from bench.readers.csv_traces import read_csv_trace
from bench.readers.kineto import IsSummary, read_kineto
from bench.readers.nsys import read_nsys, read_report
from bench.readers.nvprof_sqlite import read_nvprof
from bench.readers.onnx_runtime import read_onnx_runtime
from bench.readers.xla_profile import read_xla_profile

_FORMATS = (
    "explain reads Nsight Systems reports, SQLite and CSV, nvprof SQLite and CSV, the JSON of the "
    "PyTorch, TensorFlow, JAX and ONNX Runtime profilers, and bench runs."
)


def read_trace(path: Path, only: Sequence[str] = ()) -> Timeline | Totals:
    """Reads a trace or a run, and never writes to it. `only` chooses among a run's cases."""
    try:
        if path.is_dir():
            return _read_run(path, only)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the trace to a file first.")
        with opened(path) as file:
            trace = _read_file(file)
    except IsSummary:
        return _read_run(path, only)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_FORMATS}") from None
    if only:
        raise InputError(f"--only picks a case of a run, and {path} is a trace. Try --range.")
    return trace


def _read_run(path: Path, only: Sequence[str]) -> Timeline:
    from bench.readers.run import read_run

    return read_run(path, only)


def _read_file(file: OpenFile) -> Timeline | Totals:
    path, kind = file.path, file.kind
    if kind in (FileKind.SQLITE, FileKind.NSIGHT_SYSTEMS):
        if file.gzipped:
            raise InputError(f"{path} is a gzipped database or report. Run gunzip on it first.")
        return _read_database(path) if kind is FileKind.SQLITE else read_report(path)
    if kind and kind is not FileKind.RUN and "explain" not in kind.commands:
        raise wrong_kind(path, kind, "a trace")
    text = decode_sheet(file.head[:HEAD_BYTES])
    if is_json(text):
        return _read_json(file)
    if kind is FileKind.NVPROF_SUMMARY:
        return nvprof_summary.read_summary_text(decode_sheet(file.whole(TEXT_TRACE)), path)
    if header := find_header(text, is_trace_header):
        return read_csv_trace(decode_sheet(file.whole(TEXT_TRACE)), path, header)
    raise InputError(f"{path} {_what_else(text)}")


def _read_json(file: OpenFile) -> Timeline:
    content = file.whole(JSON_TRACE)
    if file.kind is FileKind.ORT_PROFILE:
        return read_onnx_runtime(content, file.path)
    names_gpu_late = file.kind is FileKind.CHROME_TRACE and b"Stream #" in content
    if file.kind is FileKind.XLA_PROFILE or names_gpu_late:
        return read_xla_profile(content, file.path)
    return read_kineto(content, file.path)


def _read_database(path: Path) -> Timeline:
    with database.open_database(path) as trace:
        if "StringIds" in trace.tables:
            return read_nsys(trace)
        if "StringTable" in trace.tables:
            return read_nvprof(trace)
    raise InputError(f"{path} is a SQLite file, but not one that a profiler wrote. {_FORMATS}")


def _what_else(text: str) -> str:
    if not text.strip():
        return "is empty. Check that the profiler finished, and copy it again."
    if header := find_header(text, lambda titles: missing_title(titles) is not None):
        missing = missing_title(plain_titles(header))
        return f"has no {missing} column. Export it again, and keep them all."
    return f"is not a trace in a known format, or is truncated before its header. {_FORMATS}"
