"""Reads the CSV traces of `nsys stats` and of nvprof, old and new."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.files.sheets import Header
from bench.files.trace_columns import EXEC_TIMES, EXEC_TITLES, GPU_TITLES, plain_titles
from bench.model.columns import NONE, Ints
from bench.model.timeline import Calls, CopyDirection, OpKind, Ops, Timeline, TraceSource
from bench.readers.csv_columns import TIME_UNITS, Quantities, Sheet, read_sheet
from bench.trace.api import copy_direction
from bench.trace.builder import TimelineBuilder
from bench.units import format_ns

_MEMORY_TITLES = ("srcmemkd", "dstmemkd", "srcmemtype", "dstmemtype")

_BINARY_UNITS = {"b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_NSYS_SIZES = _BINARY_UNITS | {"kb": 10**3, "mb": 10**6, "gb": 10**9}
_NVPROF_SIZES = _BINARY_UNITS | {"kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30}

_MEMORY_OP = re.compile(r"\[CUDA ((?:Unified Memory )?(memcpy|memset).*)\]", re.IGNORECASE)
_DEVICE = re.compile(r"(.*?) *\((\d{1,9})\)")
_NO_HOST = "host calls, and so the cause of any gap"


def read_csv_trace(text: str, path: Path, header: Header) -> Timeline:
    """Reads a CSV trace, whose header says which tool and which report it is."""
    if EXEC_TITLES.issubset(plain_titles(header)):
        wanted = {*EXEC_TITLES, "pid", "tid", "devid", "apifunction"}
        return _read_exec_trace(read_sheet(text, path, header, wanted))
    wanted = {*GPU_TITLES, *_MEMORY_TITLES, "bytes", "size", "strm", "stream"}
    sheet = read_sheet(text, path, header, wanted)
    return _read_nsys_gpu_trace(sheet) if sheet.units["start"] else _read_nvprof_trace(sheet)


def _read_exec_trace(sheet: Sheet) -> Timeline:
    builder, numbers = TimelineBuilder(), Quantities(sheet, EXEC_TIMES)
    start_ns, took_ns, called_ns, call_ns = map(numbers.times_ns, EXEC_TIMES)
    shared = {"process": numbers.ids("pid", 0), "correlation": np.arange(len(start_ns))}
    builder.add(
        Ops.of(
            start_ns=start_ns,
            end_ns=start_ns + took_ns,
            name=builder.names(name.strip() for name in sheet.cells["kernelname"]),
            device=numbers.ids("devid", 0),
            **shared,
        )
    )
    functions = sheet.cells.get("apifunction", ["cudaLaunchKernel"])
    builder.add(
        Calls.of(
            start_ns=called_ns,
            end_ns=called_ns + call_ns,
            name=builder.names(name.strip() for name in functions),
            thread=numbers.ids("tid", 0),
            **shared,
        )
    )
    source = TraceSource(
        "Nsight Systems kernel execution CSV",
        limits=("copies", "calls other than launches", "ranges (give the SQLite export for these)"),
        cautions=("This report holds kernels only, so copies and memsets look like idle time.",),
        launch_calls_only=True,
        origin_ns=0,
    )
    return builder.build(_with_resolution(source, numbers, "--timeunit nsec"))


def _read_nsys_gpu_trace(sheet: Sheet) -> Timeline:
    numbers = Quantities(sheet, ("start", "duration"))
    builder = _gpu_ops(sheet, numbers, numbers.sizes_bytes("bytes", _NSYS_SIZES))
    limits = (_NO_HOST, "whole-graph launches, which look idle (give the SQLite export for both)")
    source = TraceSource("Nsight Systems GPU trace CSV", limits=limits, origin_ns=0)
    return builder.build(_with_resolution(source, numbers, "--timeunit nsec"))


def _read_nvprof_trace(sheet: Sheet) -> Timeline:
    """Reads nvprof's trace, whose first row holds the units.

    Its unified-memory rows are counters, not operations, and are left out.
    """
    first = {title: "".join(cells[:1]).strip() for title, cells in sheet.cells.items()}
    if first["start"].casefold() not in TIME_UNITS:
        raise InputError(
            f"{sheet.path} gives no time unit, in its header or in a row below it. Export it "
            "again, and keep both."
        )
    names, starts = sheet.cells["name"], sheet.cells["start"]
    kept = [
        row
        for row, name in enumerate(names)
        if starts[row] != starts[0] and not name.lstrip().startswith("[Unified Memory")
    ]
    cells = {title: [column[row] for row in kept] for title, column in sheet.cells.items()}
    cells["name"] = [re.sub(r" \[\d+\]\s*$", "", name) for name in cells["name"]]  # a launch's id
    sheet = replace(sheet, cells=cells, units=first, lines=[sheet.lines[row] for row in kept])
    numbers = Quantities(sheet, ("start", "duration"))
    sizes = numbers.sizes_bytes("size" if first.get("size") else "", _NVPROF_SIZES)
    builder = _gpu_ops(sheet, numbers, sizes)
    limits = (f"{_NO_HOST} (record with nvprof -o FILE)", "unified-memory migrations")
    source = TraceSource("nvprof GPU trace CSV", limits=limits, origin_ns=0)
    return builder.build(_with_resolution(source, numbers, "-u ns"))


def _gpu_ops(sheet: Sheet, numbers: Quantities, size_bytes: Ints) -> TimelineBuilder:
    builder = TimelineBuilder()
    described = {name: _describe(name, builder) for name in dict.fromkeys(sheet.cells["name"])}
    table = np.array([described[name] for name in sheet.cells["name"]], np.int64).reshape(-1, 3)
    pageable = np.zeros(len(table), bool)
    for title in sheet.cells.keys() & _MEMORY_TITLES:
        pageable |= np.array(
            [cell.strip().lower() == "pageable" for cell in sheet.cells[title]], bool
        )
    start_ns = numbers.times_ns("start")
    builder.add(
        Ops.of(
            start_ns=start_ns,
            end_ns=start_ns + numbers.times_ns("duration"),
            name=table[:, 0],
            kind=table[:, 1],
            direction=table[:, 2],
            device=_devices(sheet, builder),
            stream=numbers.ids("strm" if "strm" in sheet.cells else "stream", NONE),
            size_bytes=size_bytes,
            pageable=pageable,
        )
    )
    return builder


def _describe(name: str, builder: TimelineBuilder) -> tuple[int, int, int]:
    """Returns an operation's name code, kind and direction."""
    name = " ".join(name.split())
    found = _MEMORY_OP.fullmatch(name)
    if found is None:
        return builder.name(name), OpKind.KERNEL, CopyDirection.OTHER
    kind = OpKind.MEMSET if found[2].lower() == "memset" else OpKind.MEMCPY
    return builder.name(found[1]), kind, copy_direction(name)


def _devices(sheet: Sheet, builder: TimelineBuilder) -> list[int]:
    """Returns each row's device number, which is in brackets after the device's name."""
    numbers: dict[str, int] = {}
    cells = sheet.cells["device"]
    for cell in dict.fromkeys(cells):
        if found := _DEVICE.fullmatch(cell.strip()):
            numbers[cell] = int(found[2])
            builder.device_names[numbers[cell]] = found[1]
        elif re.fullmatch(r"\s*\d{1,9}\s*", cell):
            numbers[cell] = int(cell)
        else:
            raise InputError(
                f"{sheet.path}, line {sheet.lines[cells.index(cell)]:,}: the device {cell[:60]!r} "
                "has no number, as in 'Orin (0)'. Export the trace again."
            )
    return [numbers[cell] for cell in cells]


def _with_resolution(source: TraceSource, numbers: Quantities, option: str) -> TraceSource:
    step_ns = numbers.resolution_ns
    if step_ns < 100:
        return replace(source, clock_error_ns=step_ns - 1)
    caution = (
        f"Times are rounded to {format_ns(step_ns)}, which blurs the gaps between kernels that run "
        f"back to back. Export with {option}."
    )
    return replace(source, cautions=(*source.cautions, caution), clock_error_ns=step_ns)
