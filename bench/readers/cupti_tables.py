"""Reads the tables of CUPTI activity records that Nsight Systems and nvprof both write."""

import numpy as np

from bench.model.columns import Ints, groups
from bench.model.timeline import CopyDirection, OpKind, Ops, Waits
from bench.readers.database import Database
from bench.trace.builder import TimelineBuilder

ACTIVITY = "CUPTI_ACTIVITY_KIND_"
CORRELATION = "CASE WHEN correlationId THEN correlationId END"  # 0 is none
STREAM_WAIT_EVENT = 2  # CUpti_ActivitySynchronizationType

# CUpti_ActivityMemcpyKind, where A is a CUDA array. From 11 on they are Nsight's own.
_COPY_NAMES = (
    *("", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"),
    *("unified HtoD", "unified DtoH", "unified DtoD"),
)
_DIRECTION = (
    f"CASE WHEN copyKind IN (1, 3) THEN {CopyDirection.TO_DEVICE:d} "
    f"WHEN copyKind IN (2, 4) THEN {CopyDirection.TO_HOST:d} ELSE {CopyDirection.OTHER:d} END"
)


def op_columns(database: Database, table: str, process: str, **more: str) -> dict[str, Ints]:
    """Reads the columns that every kind of operation has."""
    return database.spans(
        table,
        device="deviceId",
        stream="streamId",
        correlation=CORRELATION,
        process=process,
        **more,
    )


def add_copies(
    database: Database, builder: TimelineBuilder, table: str, process: str, pageable_kind: int
) -> None:
    """Adds a table of copies. Each tool has its own number for pageable memory."""
    source, target = (database.column(table, name) for name in ("srcKind", "dstKind"))
    columns = op_columns(
        database,
        table,
        process,
        name=f"CASE WHEN copyKind BETWEEN 0 AND {len(_COPY_NAMES) - 1} THEN copyKind ELSE 0 END",
        size_bytes="bytes",
        direction=_DIRECTION,
        pageable=f"{source} IS {pageable_kind} OR {target} IS {pageable_kind}",
    )
    columns["name"] = builder.names(f"memcpy {name}".strip() for name in _COPY_NAMES)[
        columns["name"]
    ]
    builder.add(Ops.of(kind=OpKind.MEMCPY, **columns))


def add_memsets(database: Database, builder: TimelineBuilder, process: str) -> None:
    """Adds the memsets, if the database has any."""
    columns = op_columns(database, f"{ACTIVITY}MEMSET", process)
    builder.add(Ops.of(kind=OpKind.MEMSET, name=builder.name("memset"), **columns))


def add_waits(database: Database, builder: TimelineBuilder, process: str) -> None:
    """Pairs each stream's wait for an event with the latest record of that event."""
    table, events = f"{ACTIVITY}SYNCHRONIZATION", f"{ACTIVITY}CUDA_EVENT"
    kinds = (database.column(table, name) for name in ("syncType", "deprecatedSyncType", "type"))
    shared = {"process": process, "stream": "streamId", "correlation": CORRELATION}
    waits = database.integers(
        table,
        f"{STREAM_WAIT_EVENT} IN ({', '.join(kinds)})",
        event=database.column(table, "eventId", "cudaEventId"),
        **shared,
    )
    if not len(waits["event"]):
        return
    records = database.integers(events, event="eventId", **shared)
    count = len(records["event"])
    both = {name: np.concatenate([records[name], waits[name]]) for name in waits}
    for (owner,), rows in groups(both["process"]):
        order = rows[np.lexsort((both["correlation"][rows], both["event"][rows]))]
        latest = order[np.maximum.accumulate(np.where(order < count, np.arange(len(order)), 0))]
        paired = (
            (order >= count) & (latest < count) & (both["event"][latest] == both["event"][order])
        )
        wait, record = order[paired], latest[paired]
        builder.add(
            Waits.of(
                process=owner,
                stream=both["stream"][wait],
                correlation=both["correlation"][wait],
                on_stream=both["stream"][record],
                on_correlation=both["correlation"][record],
            )
        )
