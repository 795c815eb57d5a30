"""Reads nvprof's default output, as text or CSV, which has totals and no timestamps."""

import csv
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from bench.errors import InputError
from bench.files.trace_columns import SUMMARY_HEADER
from bench.model.timeline import OpKind, Total, Totals, TraceSource
from bench.readers.csv_columns import TIME_UNITS

_TIME = r"\d{1,20}(?:\.\d+)?(?:e[+-]\d\d)?"
_ROW = re.compile(
    rf"\s*(GPU activities:|API calls:)?\s*[\d.]+%\s+({_TIME})([num]?s)"
    r"\s+(\d{1,18})(?:\s+\S+){3}\s+(.+)"
)
_SOURCE = TraceSource(
    "nvprof summary", limits=("when anything ran, and so neither gaps nor idle time",)
)


def read_summary_text(text: str, path: Path) -> Totals:
    """Reads the totals, but not the NVTX section, which lists the kernels again by range."""
    ops, calls = [], []
    section = ""
    for line in _plain_lines(text):
        if "NVTX result" in line:
            section = "NVTX"
        elif "Profiling result" in line or (SUMMARY_HEADER.search(line) and not section):
            section = "GPU"
        elif "API calls:" in line and section != "NVTX":
            section = "API"
        if found := _ROW.fullmatch(line):
            time_ns = round(Decimal(found[2]) * TIME_UNITS[found[3]])
            name, count = found[5].strip(), int(found[4])
            if section == "GPU":
                ops.append(_op(name, count, time_ns))
            elif section == "API":
                calls.append(Total(name, None, count, time_ns))
    if not ops and not calls:
        raise InputError(f"{path} is a truncated nvprof summary: it has no rows. Copy it again.")
    return Totals(_SOURCE, tuple(ops), tuple(calls))


def _op(name: str, count: int, time_ns: int) -> Total:
    found = re.fullmatch(r"\[CUDA ((memcpy|memset).*)\]", name)
    if found is None:
        return Total(name, OpKind.KERNEL, count, time_ns)
    return Total(found[1], OpKind[found[2].upper()], count, time_ns)


def _plain_lines(text: str) -> Iterator[str]:
    """Rewrites the rows of `--csv`, whose units are in a row of their own, as text rows."""
    unit = None
    for line in text.splitlines():
        if units := re.match(r',?"?%"?,"?([num]?s)"?,', line):
            unit = units[1]
        elif unit and "," in line and len(line) < csv.field_size_limit() and line[:2] != "==":
            cells = next(csv.reader([line.replace("\0", "")]))
            label = f"{cells.pop(0)}:" if cells[0] in ("GPU activities", "API calls") else ""
            if len(cells) >= 7:
                yield f"{label} {cells[0]}% {cells[1]}{unit} {' '.join(cells[2:7])}"
        else:
            yield line
