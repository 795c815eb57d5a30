"""Reads the profile that ONNX Runtime writes with `enable_profiling`.

It records the host's time in each node, and after each node the kernels that the node launched. It
has no CUDA calls, so the time in a node stands for the launch of its kernels.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from bench.chrome_json import Event, decode_trace
from bench.files.kinds import RECORD_WITH_NSYS
from bench.model.columns import Ints
from bench.model.timeline import Calls, OpKind, Ops, RangeKind, Ranges, Timeline, TraceSource
from bench.readers.chrome_events import EventReader, usable_numbers
from bench.trace.api import copy_direction

_NODE_SUFFIX = "_kernel_time"
_KINDS = {"memcpy": OpKind.MEMCPY, "memset": OpKind.MEMSET}
_LIMITS = (f"CUDA calls, and so what the host did between nodes (record with {RECORD_WITH_NSYS})",)
_NODES_AS_LAUNCHES = "The host's time in a node counts as the launch of that node's kernels."
_NO_KERNELS = (
    "ONNX Runtime records kernels only if it was built with --enable_cuda_profiling. With any "
    f"other build, record with: {RECORD_WITH_NSYS}"
)


class _Args(msgspec.Struct, gc=False):
    op_name: str | None = None
    stream: int | str = 0


class _Event(Event, gc=False):
    args: _Args = msgspec.field(default_factory=_Args)


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


def read_onnx_runtime(content: bytes | bytearray, path: Path) -> Timeline:
    """Reads a profile, with its sessions and nodes as ranges."""
    decoded = decode_trace(content, str(path), _Trace | list[_Event])
    events: list[_Event] = decoded.trace_events if isinstance(decoded, _Trace) else decoded
    sessions, nodes, kernels, node_rows = [], list[_Event](), [], []
    for event in events:
        if event.cat == "Session":
            sessions.append(event)
        elif event.cat == "Node" and str(event.name).endswith(_NODE_SUFFIX):
            event.name = str(event.name).removesuffix(_NODE_SUFFIX)
            nodes.append(event)
        elif event.cat == "Kernel":
            kernels.append(event)
            follows_its_node = nodes and nodes[-1].args.op_name == event.args.op_name
            node_rows.append(len(nodes) - 1 if follows_its_node else -1)

    reader = EventReader()
    with usable_numbers(path, "an event"):
        ops = _ops(reader, kernels)
        ranges = Ranges.of(kind=RangeKind.OPERATOR, **reader.host_spans(nodes))
        reader.builder.add(Ranges.of(kind=RangeKind.OPERATOR, **reader.host_spans(sessions)))
    launches = _launches(ops, ranges, np.array(node_rows, np.int64), reader.builder.name("Launch"))
    for table in (ops, ranges, launches):
        reader.builder.add(table)
    return reader.build(
        TraceSource(
            "ONNX Runtime profile",
            limits=_LIMITS,
            cautions=(_NODES_AS_LAUNCHES if kernels else _NO_KERNELS,),
            launch_calls_only=True,
        )
    )


def _ops(reader: EventReader, kernels: Sequence[_Event]) -> Ops:
    names = [str(event.name) for event in kernels]
    kinds = [_KINDS.get(name[:6].lower(), OpKind.KERNEL) for name in names]
    return Ops.of(
        kind=kinds,
        direction=[
            copy_direction(name if kind is OpKind.MEMCPY else "")
            for name, kind in zip(names, kinds, strict=True)
        ],
        stream=[int(event.args.stream) for event in kernels],
        correlation=np.arange(len(kernels)),
        **reader.spans(kernels),
    )


def _launches(ops: Ops, nodes: Ranges, node_rows: Ints, name: int) -> Calls:
    """Returns a call for each operation of a node, from the node's start until it must be over."""
    rows = np.flatnonzero(node_rows >= 0)
    own = nodes.take(node_rows[rows])
    end_ns = np.clip(ops.start_ns[rows], own.start_ns, own.end_ns)
    # The calls of one node follow each other.
    is_later = np.diff(node_rows[rows], prepend=-1) == 0
    start_ns = np.where(is_later, np.minimum(np.roll(end_ns, 1), end_ns), own.start_ns)
    return Calls.of(
        start_ns=start_ns, end_ns=end_ns, name=name, thread=own.thread, correlation=rows
    )
