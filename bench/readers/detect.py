"""Recognises a trace by its content, and says what any other file is."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from bench.errors import InputError
from bench.files.reading import (
    HOW_TO_UNWRAP,
    Signature,
    as_utf8,
    decode,
    is_gzipped,
    read_head,
    read_within,
    signature_of,
)
from bench.model.timeline import Timeline, Totals
from bench.readers import database, nvprof_summary
from bench.readers.csv_columns import find_header, plain_titles
from bench.readers.csv_traces import is_trace_header, missing_title, read_csv_trace
from bench.readers.kineto import IsSummary, read_kineto
from bench.readers.nsys import read_nsys, read_report
from bench.readers.nvprof_sqlite import read_nvprof
from bench.units import format_bytes

MAX_TEXT_BYTES = 1 << 30

_RECORD = "nsys profile -t cuda,nvtx,osrt PROGRAM"
_FORMATS = (
    "explain reads Nsight Systems reports, SQLite and CSV, nvprof SQLite and CSV, PyTorch profiler "
    "JSON, and bench runs."
)
_NSIGHT_COMPUTE = (
    "from Nsight Compute, the wrong tool for gaps: it runs kernels one at a time and replays "
    f"them, so it has no timeline. Record one with Nsight Systems: {_RECORD}"
)
_FOREIGN_BYTES = HOW_TO_UNWRAP | {
    Signature.NSIGHT_COMPUTE: _NSIGHT_COMPUTE,
    Signature.PNG: "a picture. Give the trace that it shows.",
}
_FOREIGN_TEXT = {
    r"<session\b": (
        "is a Visual Profiler session in XML, which holds settings and no trace. Record one with "
        "nvprof -o FILE PROGRAM"
    ),
    r"(?m)^==PROF==|GPU Speed Of Light|\"Section Name\",\"Metric Name\"": f"is {_NSIGHT_COMPUTE}",
    r"(?m)^ +Start +Duration +Grid Size": (
        "is nvprof's trace as aligned text, which rounds its times. Record again with "
        "nvprof -o FILE, or add --csv -u ns."
    ),
    r"No kernels were profiled": (
        "says that nvprof saw no kernels. Check that the program used the GPU, and that nvprof "
        f"supports it; on newer GPUs run: {_RECORD}"
    ),
}
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*(\{|\]|$))')


def read_trace(path: Path, only: Sequence[str] = ()) -> Timeline | Totals:
    """Reads a trace or a run, and never writes to it. `only` chooses among a run's cases."""
    try:
        if path.is_dir():
            return _read_run(path, only)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the trace to a file first.")
        trace = _read_file(path)
    except IsSummary:
        return _read_run(path, only)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_FORMATS}") from None
    if only:
        raise InputError(f"--only picks a case of a run, and {path} is a trace. Try --range.")
    return trace


def is_text_trace(text: str) -> bool:
    """Tells whether this is the start of a profiler's CSV or of nvprof's summary."""
    return bool(find_header(text, is_trace_header) or nvprof_summary.HEADER.search(text))


def _read_run(path: Path, only: Sequence[str]) -> Timeline:
    from bench.readers.run import read_run

    return read_run(path, only)


def _read_file(path: Path) -> Timeline | Totals:
    head = read_head(path)
    signature = signature_of(head)
    if signature in (Signature.SQLITE, Signature.NSIGHT_SYSTEMS):
        with path.open("rb") as file:
            if is_gzipped(file):
                raise InputError(f"{path} is a gzipped database or report. Run gunzip on it first.")
        return _read_database(path) if signature is Signature.SQLITE else read_report(path)
    if signature in _FOREIGN_BYTES:
        raise InputError(f"{path} is {_FOREIGN_BYTES[signature]}")

    text = decode(head)
    if not text.strip():
        raise InputError(f"{path} is empty. Check that the profiler finished, and copy it again.")
    if _JSON.match(text):
        return read_kineto(as_utf8(_read_whole(path)), path)
    if header := find_header(text, is_trace_header):
        return read_csv_trace(decode(_read_whole(path)), path, header)
    if nvprof_summary.HEADER.search(text):
        return nvprof_summary.read_summary_text(decode(_read_whole(path)), path)
    raise InputError(f"{path} {_what_else(text)}")


def _read_whole(path: Path) -> bytearray:
    data = read_within(path, MAX_TEXT_BYTES)
    if data is None:
        raise InputError(
            f"{path} is over the limit of {format_bytes(MAX_TEXT_BYTES)} of JSON or CSV, counted "
            "after decompression. Record fewer iterations."
        )
    return data


def _read_database(path: Path) -> Timeline:
    with database.open_database(path) as opened:
        if "StringIds" in opened.tables:
            return read_nsys(opened)
        if "StringTable" in opened.tables:
            return read_nvprof(opened)
    raise InputError(f"{path} is a SQLite file, but not one that a profiler wrote. {_FORMATS}")


def _what_else(text: str) -> str:
    for pattern, verdict in _FOREIGN_TEXT.items():
        if re.search(pattern, text):
            return verdict
    if find_header(text, _is_other_report):
        return (
            "is an nsys report with no GPU timeline in it: a summary, or host calls alone. Give "
            "the SQLite export, or the CSV of: nsys stats -r cuda_gpu_trace -f csv"
        )
    if header := find_header(text, lambda titles: missing_title(titles) is not None):
        missing = missing_title(plain_titles(header))
        return f"has no {missing} column. Export it again, and keep them all."
    return f"is not a trace in a known format, or is truncated before its header. {_FORMATS}"


def _is_other_report(titles: Collection[str]) -> bool:
    return "totaltime" in titles or {"duration", "corrid", "tid"}.issubset(titles)
