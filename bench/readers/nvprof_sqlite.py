"""Reads the database that `nvprof -o` writes, which holds one process."""

from collections.abc import Mapping

import numpy as np

from bench.model.columns import NONE
from bench.model.timeline import Calls, OpKind, Ops, Timeline, TraceSource
from bench.readers import callback_ids, cupti_tables
from bench.readers.cupti_tables import ACTIVITY, CORRELATION
from bench.readers.database import Database, Strings
from bench.trace.builder import TimelineBuilder

_PAGEABLE = 1
_PROCESS = "0"
_OPENS, _CLOSES = 2, 4  # CUpti_ActivityFlag, on a marker
_OF_THREAD = 2  # CUpti_ActivityObjectKind
_SERIALISED = (
    "nvprof ran these kernels one at a time, as it does to collect metrics, so the gaps may be "
    "its own. Record again without --metrics and --events."
)


def read_nvprof(database: Database) -> Timeline:
    """Reads the database of any version of nvprof."""
    builder = TimelineBuilder()
    strings = Strings(database.rows("StringTable", "_id_, value"), builder)
    cautions: tuple[str, ...] = ()
    for kind in ("CONCURRENT_KERNEL", "KERNEL"):
        columns = cupti_tables.op_columns(database, ACTIVITY + kind, _PROCESS, name="name")
        builder.add(
            Ops.of(kind=OpKind.KERNEL, **columns | {"name": strings.names(columns["name"])})
        )
        if kind == "KERNEL" and len(columns["name"]):
            cautions = (_SERIALISED,)
    for kind in ("MEMCPY", "MEMCPY2"):
        cupti_tables.add_copies(database, builder, ACTIVITY + kind, _PROCESS, _PAGEABLE)
    cupti_tables.add_memsets(database, builder, _PROCESS)
    cupti_tables.add_waits(database, builder, _PROCESS)
    _add_calls(database, builder, "RUNTIME", callback_ids.RUNTIME)
    _add_calls(database, builder, "DRIVER", callback_ids.DRIVER)
    _add_markers(database, builder, strings)

    overheads = database.rows(
        f"{ACTIVITY}OVERHEAD", "overheadKind, objectKind, objectId, start, end"
    )
    for kind, owner_kind, owner, start_ns, end_ns in overheads:
        name = callback_ids.OVERHEAD.get(kind, "Profiler overhead")
        builder.overhead(name, start_ns or 0, end_ns or 0, thread=_thread(owner_kind, owner))
    for device, name in database.rows(f"{ACTIVITY}DEVICE", "id, name"):
        builder.device_names[device] = strings.text(name)
    limits = ("OS calls", "other programs' use of the GPU", "unified-memory migrations")
    return builder.build(TraceSource("nvprof SQLite", limits=limits, cautions=cautions))


def _add_calls(
    database: Database, builder: TimelineBuilder, kind: str, known: Mapping[int, str]
) -> None:
    columns = database.spans(
        ACTIVITY + kind,
        name="cbid",
        thread="threadId & 4294967295",  # stored signed
        correlation=CORRELATION,
    )
    numbers, inverse = np.unique(columns["name"], return_inverse=True)
    names = (known.get(number, f"{kind.lower()} call {number}") for number in numbers.tolist())
    builder.add(Calls.of(**columns | {"name": builder.names(names)[inverse]}))


def _add_markers(database: Database, builder: TimelineBuilder, strings: Strings) -> None:
    """Adds the NVTX ranges. Each is two rows with one id, and the first has the name."""
    rows = database.rows(f"{ACTIVITY}MARKER", "flags, timestamp, id, objectKind, objectId, name")
    ends_ns = {key: time_ns for flags, time_ns, key, *_ in rows if flags & _CLOSES}
    for flags, time_ns, key, owner_kind, owner, name in rows:
        if flags & _OPENS and key in ends_ns:
            thread = _thread(owner_kind, owner)
            builder.range(strings.text(name), time_ns, ends_ns[key], thread=thread)


def _thread(owner_kind: int, owner: object) -> int:
    """Returns the thread in a CUpti_ActivityObjectKindId, which follows a 32-bit process id."""
    if owner_kind != _OF_THREAD or not isinstance(owner, bytes):
        return NONE
    return int.from_bytes(owner[4:8], "little")
