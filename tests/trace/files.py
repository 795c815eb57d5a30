"""Writes a timeline as each profiler would have."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from types import SimpleNamespace

from bench.model.timeline import CopyDirection, OpKind, RangeKind
from bench.readers import callback_ids

ACTIVITY = "CUPTI_ACTIVITY_KIND_"
GLOBAL_PID = (1 << 48) | (4242 << 24)
EPOCH_NS = 1_712_195_495_000_000_000
COPY_KINDS = {CopyDirection.TO_DEVICE: 1, CopyDirection.TO_HOST: 2, CopyDirection.OTHER: 8}


def rows(timeline, table):
    names = table.column_names()
    for values in zip(*(getattr(table, name).tolist() for name in names), strict=True):
        row = SimpleNamespace(**dict(zip(names, values, strict=True)))
        row.text = timeline.names[row.name]
        yield row


def write_tables(path, tables):
    """Adds tables, given as lists of dicts, to a database. Empty ones are left out."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for table, records in tables.items():
            if records:
                columns = list(records[0])
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(columns)})")
                marks = ", ".join(f":{column}" for column in columns)
                connection.executemany(
                    f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", records
                )
    return path


def _op_tables(timeline, kernels, name_column, pageable_kind, shift_ns, **more):
    tables = {kernels: [], "MEMCPY": [], "MEMSET": [], "GRAPH_TRACE": []}
    for op in rows(timeline, timeline.ops):
        record = {
            "start": op.start_ns + shift_ns,
            "end": op.end_ns + shift_ns,
            "deviceId": op.device,
            "streamId": op.stream,
            "correlationId": op.correlation,
            **{column: value(op) for column, value in more.items()},
        }
        if op.kind == OpKind.KERNEL:
            record[name_column] = op.name
        elif op.kind == OpKind.MEMCPY:
            kinds = [pageable_kind + (not op.pageable), pageable_kind + 2]
            source, target = kinds[::-1] if op.direction == CopyDirection.TO_HOST else kinds
            record |= {"bytes": op.size_bytes, "copyKind": COPY_KINDS[op.direction]}
            record |= {"srcKind": source, "dstKind": target}
        list(tables.values())[op.kind].append(record)
    return {ACTIVITY + table: records for table, records in tables.items()}


def write_nsys(timeline, path):
    def host(row):
        thread = GLOBAL_PID + (row.process << 24) + max(0, row.thread)
        return {"start": row.start_ns, "end": row.end_ns, "globalTid": thread}

    ranges = list(rows(timeline, timeline.ranges))
    tables = _op_tables(
        timeline,
        "KERNEL",
        "demangledName",
        0,
        0,
        globalPid=lambda op: GLOBAL_PID + (op.process << 24),
    )
    tables |= {
        "StringIds": [{"id": key, "value": text} for key, text in enumerate(timeline.names)],
        "TARGET_INFO_GPU": [
            {"id": key, "name": name} for key, name in timeline.device_names.items()
        ],
        f"{ACTIVITY}RUNTIME": [
            host(row) | {"nameId": row.name, "correlationId": row.correlation}
            for row in rows(timeline, timeline.calls)
        ],
        "NVTX_EVENTS": [
            host(row) | {"eventType": 59, "text": row.text, "textId": None}
            for row in ranges
            if row.kind != RangeKind.OS_CALL
        ],
        "OSRT_API": [
            host(row) | {"nameId": row.name} for row in ranges if row.kind == RangeKind.OS_CALL
        ],
        "PROFILER_OVERHEAD": [
            host(row) | {"nameId": row.name} for row in rows(timeline, timeline.overheads)
        ],
    }
    return write_tables(path, tables)


def write_nvprof(timeline, path):
    numbers = {name: number for number, name in callback_ids.RUNTIME.items()}
    thread = -5  # nvprof stores it signed
    owner = (4242).to_bytes(4, "little") + thread.to_bytes(4, "little", signed=True) + bytes(4)
    markers = [
        {"flags": flags, "timestamp": time_ns + EPOCH_NS, "id": key, "name": name}
        | {"objectKind": 2, "objectId": owner}
        for key, row in enumerate(rows(timeline, timeline.ranges))
        for flags, time_ns, name in ((2, row.start_ns, row.name), (4, row.end_ns, 0))
    ]
    texts = [*timeline.names, timeline.device_names[0]]
    tables = _op_tables(timeline, "CONCURRENT_KERNEL", "name", 1, EPOCH_NS) | {
        "StringTable": [{"_id_": key, "value": text} for key, text in enumerate(texts)],
        f"{ACTIVITY}DEVICE": [{"id": 0, "name": len(texts) - 1}],
        f"{ACTIVITY}MARKER": markers,
        f"{ACTIVITY}RUNTIME": [
            {"start": row.start_ns + EPOCH_NS, "end": row.end_ns + EPOCH_NS, "threadId": thread}
            | {"cbid": numbers[row.text], "correlationId": row.correlation}
            for row in rows(timeline, timeline.calls)
        ],
    }
    return write_tables(path, tables)


def kineto_text(timeline, old=False):
    """`old` is the layout of 2020: a bare array, other categories, and rows named by strings."""

    def event(row, category, name, tid, **args):
        times = (row.start_ns + EPOCH_NS, row.end_ns - row.start_ns)
        ts, dur = (f"@{Decimal(time_ns).scaleb(-3)}@" for time_ns in times)
        place = {"pid": args.get("device", 4242), "tid": str(tid) if old else tid}
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            **place,
            "ts": ts,
            "dur": dur,
            "args": args,
        }

    kinds = ("Kernel", "Memcpy", "Memset") if old else ("kernel", "gpu_memcpy", "gpu_memset")
    events = [{"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "python"}}]
    for op in rows(timeline, timeline.ops):
        name, args = op.text, {"device": op.device, "stream": op.stream}
        if op.kind == OpKind.MEMCPY:
            host = "Pageable" if op.pageable else "Pinned"
            way = (
                f"Device -> {host}"
                if op.direction == CopyDirection.TO_HOST
                else f"{host} -> Device"
            )
            name, args["bytes"] = f"{name.replace('memcpy', 'Memcpy')} ({way})", op.size_bytes
        tid = f"stream {op.stream}" if old else op.stream
        events.append(event(op, kinds[op.kind], name, tid, correlation=op.correlation, **args))
    events += (
        event(
            row,
            "Runtime" if old else "cuda_runtime",
            row.text,
            row.thread,
            correlation=row.correlation,
        )
        for row in rows(timeline, timeline.calls)
    )
    categories = ("user_annotation", "cpu_op", "python_function")
    events += (
        event(row, "Operator" if old else categories[row.kind], row.text, row.thread)
        for row in rows(timeline, timeline.ranges)
    )
    devices = [{"id": key, "name": name} for key, name in timeline.device_names.items()]
    document = events if old else {"deviceProperties": devices, "traceEvents": events}
    return re.sub(r'"@([\d.]+)@"', r"\1", json.dumps(document))


def gpu_trace_rows(timeline, unit="ns"):
    """`nsys stats -r cuda_gpu_trace`."""
    yield [
        f"Start ({unit})",
        f"Duration ({unit})",
        "CorrId",
        "Bytes (MB)",
        "SrcMemKd",
        "DstMemKd",
        "Device",
        "Strm",
        "Name",
    ]
    for op in rows(timeline, timeline.ops):
        copy = op.kind == OpKind.MEMCPY
        memory = [f"{op.size_bytes / 1e6:.3f}", "Pageable" if op.pageable else "Pinned", "Device"]
        yield [
            *(in_unit(time_ns, unit) for time_ns in (op.start_ns, op.end_ns - op.start_ns)),
            op.correlation,
            *(memory if copy else ["", "None", ""]),
            f"{timeline.device_names[op.device]} ({op.device})",
            op.stream,
            f"[CUDA {op.text}]" if copy else op.text,
        ]


def exec_trace_rows(timeline):
    """`nsys stats -r cuda_kern_exec_trace`."""
    times = [f"{title} (ns)" for title in ("API Start", "API Dur", "Kernel Start", "Kernel Dur")]
    yield [*times, "PID", "TID", "DevId", "API Function", "Kernel Name"]
    calls = {row.correlation: row for row in rows(timeline, timeline.calls)}
    for op in rows(timeline, timeline.ops):
        if op.kind == OpKind.KERNEL:
            call = calls[op.correlation]
            spans = (
                call.start_ns,
                call.end_ns - call.start_ns,
                op.start_ns,
                op.end_ns - op.start_ns,
            )
            yield [*spans, 4242, call.thread, op.device, call.text, op.text]


def in_unit(time_ns, unit):
    return f"{Decimal(time_ns).scaleb({'ns': 0, 'us': -3, 'ms': -6, 's': -9}[unit]):f}"


def write_csv(path, table, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(table)
    return path
