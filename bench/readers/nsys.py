"""Reads Nsight Systems' SQLite export of any age, and has `nsys` export a report to that."""

import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.errors import InputError, MachineError
from bench.model.columns import NONE, Ints
from bench.model.timeline import (
    Calls,
    OpKind,
    Ops,
    Overheads,
    RangeKind,
    Ranges,
    Switches,
    Timeline,
    TraceSource,
)
from bench.readers import cupti_tables
from bench.readers.cupti_tables import ACTIVITY, CORRELATION
from bench.readers.database import Database, Strings, open_database
from bench.trace.builder import TimelineBuilder

_SUFFIXES = (".nsys-rep", ".qdrep")
_EXPORT_TIMEOUT_S = 1800
_PAGEABLE = 0
_PROCESS = "globalPid >> 24"
_THREAD = {
    "process": "globalTid >> 24",
    "thread": "CASE WHEN globalTid & 16777215 THEN globalTid & 16777215 END",
}
_NVTX_RANGE = "eventType IN (59, 60, 70, 71) AND end IS NOT NULL"
_LIBRARY_TABLES = {
    "CUDNN_EVENTS": RangeKind.OPERATOR,
    "CUBLAS_EVENTS": RangeKind.OPERATOR,
    "OSRT_API": RangeKind.OS_CALL,
}
_WARNING_OR_ERROR = "severity IN (2, 3)"
_LOST_RECORDS = re.compile(
    r"not all cuda events|cuda.*(lost|dropped)|(lost|dropped).*cuda", re.IGNORECASE
)
_PATH = re.compile(r"(?<![\w/])(?:[A-Za-z]:\\|~?/)(?!proc/|sys/)[^\s'\"]+")


def read_nsys(database: Database) -> Timeline:
    """Reads a SQLite export. It never reads process lists, command lines or environments."""
    builder = TimelineBuilder()
    strings = Strings(database.rows("StringIds", "id, value"), builder)
    _add_ops(database, builder, strings)
    _add_host(database, builder, strings)
    _add_nvtx(database, builder, strings)
    cupti_tables.add_waits(database, builder, _PROCESS)
    table = "GPU_CONTEXT_SWITCH_EVENTS"
    gpu = f"ifnull({database.column(table, 'gpuId')}, 0)"
    builder.add(Switches.of(**database.integers(table, time_ns="timestamp", device=gpu)))
    builder.device_names = _device_names(database)
    diagnostics = _diagnostics(database)
    source = TraceSource(
        format="Nsight Systems SQLite",
        limits=_limits(database),
        cautions=tuple(
            f'The profiler warns: "{text}" Lost records look idle.'
            for text in filter(_LOST_RECORDS.search, diagnostics)
        ),
        diagnostics=diagnostics,
        origin_ns=0,
    )
    return builder.build(source)


def _add_ops(database: Database, builder: TimelineBuilder, strings: Strings) -> None:
    for table in (f"{ACTIVITY}KERNEL", f"{ACTIVITY}CONCURRENT_KERNEL"):
        name = database.column(table, "demangledName", "shortName", "mangledName", "name")
        columns = cupti_tables.op_columns(database, table, _PROCESS, name=name)
        columns["name"] = strings.names(columns["name"])
        builder.add(Ops.of(**columns))
    cupti_tables.add_copies(database, builder, f"{ACTIVITY}MEMCPY", _PROCESS, _PAGEABLE)
    cupti_tables.add_memsets(database, builder, _PROCESS)
    columns = cupti_tables.op_columns(database, f"{ACTIVITY}GRAPH_TRACE", _PROCESS)
    builder.add(Ops.of(kind=OpKind.GRAPH, name=builder.name("CUDA graph"), **columns))


def _add_host(database: Database, builder: TimelineBuilder, strings: Strings) -> None:
    def spans(table: str, **more: str) -> dict[str, Ints]:
        columns = database.spans(table, name=database.column(table, "nameId"), **_THREAD, **more)
        return columns | {"name": strings.names(columns["name"])}

    for table in (f"{ACTIVITY}RUNTIME", f"{ACTIVITY}DRIVER"):
        builder.add(Calls.of(**spans(table, correlation=CORRELATION)))
    for table in ("PROFILER_OVERHEAD", f"{ACTIVITY}OVERHEAD"):
        builder.add(Overheads.of(**spans(table)))
    for table, kind in _LIBRARY_TABLES.items():
        builder.add(Ranges.of(kind=kind, **spans(table)))


def _add_nvtx(database: Database, builder: TimelineBuilder, strings: Strings) -> None:
    """Adds the NVTX ranges, whose names are either in their rows or behind an id."""
    table = "NVTX_EVENTS"
    text_id = database.column(table, "textId")
    registered = f"{_NVTX_RANGE} AND text IS NULL"
    columns = database.spans(table, registered, name=text_id, **_THREAD)
    builder.add(Ranges.of(**columns | {"name": strings.names(columns["name"])}))
    inline = f"{_NVTX_RANGE} AND text IS NOT NULL"
    names = builder.names(text for (text,) in database.rows(table, "CAST(text AS TEXT)", inline))
    builder.add(Ranges.of(name=names, **database.spans(table, inline, **_THREAD)))


def _device_names(database: Database) -> dict[int, str]:
    table = "TARGET_INFO_GPU"
    columns = f"ifnull({database.column(table, 'id')}, {NONE}), {database.column(table, 'name')}"
    return {device: str(name) for device, name in database.rows(table, columns) if name}


def _diagnostics(database: Database) -> tuple[str, ...]:
    """Returns the profiler's warnings, CUDA's first, without paths, which hold user names."""
    table = "DIAGNOSTIC_EVENT"
    if "NULL" in (database.column(table, "severity"), database.column(table, "text")):
        return ()
    texts = (
        str(text).strip().partition("\n")[0]
        for (text,) in database.rows(table, "text", _WARNING_OR_ERROR)
    )
    distinct = dict.fromkeys(_PATH.sub("<path>", " ".join(text.split()))[:300] for text in texts)
    return tuple(sorted(distinct, key=lambda text: not re.search("CUDA|CUPTI", text)))


def _limits(database: Database) -> tuple[str, ...]:
    def recorded(table: str) -> bool:
        return bool(database.rows(table, "1", limit=1))

    limits = []
    if recorded(f"{ACTIVITY}GRAPH_TRACE"):
        limits.append("idle time inside a graph (add --cuda-graph-trace=node)")
    if not recorded("NVTX_EVENTS"):
        limits.append("which part of the program was running (add NVTX ranges)")
    if not recorded("OSRT_API"):
        limits.append("OS calls (add -t osrt)")
    if not recorded("GPU_CONTEXT_SWITCH_EVENTS"):
        limits.append("other programs' use of the GPU (add --gpuctxsw=true)")
    return tuple(limits)


def read_report(path: Path) -> Timeline:
    """Reads an `.nsys-rep` or `.qdrep` file, whose format only Nsight Systems itself knows.

    The export goes to a temporary folder, through a link, so that nothing lands beside the input.
    """
    nsys = shutil.which("nsys")
    if nsys is None:
        given = str(path if not str(path).startswith("-") else path.absolute())
        exported = str(Path(given).with_suffix(".sqlite"))
        command = shlex.join(["nsys", "export", "-t", "sqlite", "-o", exported, given])
        raise InputError(
            f"{path} is an Nsight Systems report, which only nsys can open, and nsys is not on "
            f"PATH. Where it is installed, run: {command}  Then explain {exported}."
        )
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        link = Path(folder, "report" + (path.suffix if path.suffix in _SUFFIXES else _SUFFIXES[0]))
        link.symlink_to(path.resolve())
        output = Path(folder, "report.sqlite")
        _export(nsys, link, output, path)
        with open_database(output) as database:
            timeline = read_nsys(database)
    return replace(timeline, source=replace(timeline.source, format="Nsight Systems report"))


def _export(nsys: str, link: Path, output: Path, path: Path) -> None:
    try:
        result = subprocess.run(
            [nsys, "export", "-t", "sqlite", "-o", output, link],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_EXPORT_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MachineError(
            f"{nsys} did not export {path}: {error}. Run nsys export -t sqlite on it yourself, "
            "and explain the result."
        ) from None
    if result.returncode or not output.exists():
        said = " ".join((result.stderr or result.stdout).replace(str(link), str(path)).split())
        raise InputError(
            f"nsys could not export {path}: {said[-400:] or 'it gave no reason'}. The file is "
            "truncated, or is from a newer nsys: export it to SQLite where it was recorded."
        )
