"""Builds made-up summaries. Times are given in microseconds, and none was measured anywhere."""

import io

from msgspec.structs import replace
from rich.console import Console

from bench.analysis.sweep import SweepResult
from bench.model.axes import Cache, Layout
from bench.model.candidate import NAMED_ALGORITHMS, Api, Candidate, engine_of
from bench.model.case import Case, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import PRESETS
from bench.model.records import new_record
from bench.model.summary import OutputError, Pass, PassRecord, Repeat, Resolved, Status, Summary
from bench.render.terminal import print_document
from bench.views.sweep.document import sweep_document

US = 1000.0
MIB = 1 << 20
GEMM = "IMPLICIT_GEMM"
PRECOMP = "IMPLICIT_PRECOMP_GEMM"


def repeat(stream, queued=None, late=None, mhz=(1300, 1300), **fields):
    """One process. Unless told otherwise it loses nothing, and the host explains any loss."""
    queued = stream if queued is None else queued
    late = max(0, stream - queued) if late is None else late
    figures = {
        "conv_ns": 0.8 * queued * US,
        "stream_ns": stream * US,
        "queued_ns": queued * US,
        "graph_ns": 0.95 * queued * US,
        "host_ns": 44 * US,
        "host_late_ns": late * US,
        "step_ns": {"conv": 0.8 * queued * US, "relu": 0.1 * queued * US},
        "stream_launches_ns": (stream + 12) * US,
        "event_pair_ns": 2 * US,
        "device_gap_ns": 6 * US,
        "gap_p50_ns": 2.5 * US,
        "gap_p99_ns": 14 * US,
        "gap_max_ns": 120 * US,
        "passes": {
            Pass.STREAM: PassRecord(iterations=100, elapsed_ns=80_000_000, gpu_mhz=mhz[0]),
            Pass.QUEUED: PassRecord(iterations=100, elapsed_ns=70_000_000, gpu_mhz=mhz[1]),
        },
    }
    return Repeat(**figures | fields)


def record(
    algorithm=GEMM,
    stream=None,
    *,
    queued=None,
    limit=256 * MIB,
    need=0,
    picks=None,
    picked_math=None,
    layer="block",
    size=56,
    filters=64,
    precision="tf32",
    layout="NCHW",
    sequence=("conv", "relu", "memset"),
    env=(),
    cache="warm",
    api="legacy",
    direction="forward",
    **fields,
):
    """An ok case. `stream` is one time for five equal repeats, or a time for each repeat."""
    case = Case(
        layer=layer,
        geometry=Geometry((1, 64, size, size), filters, (3, 3), (1, 1), (1, 1), (1, 1)),
        precision=PRESETS[precision],
        layout=Layout(layout),
        sequence=tuple(Step(StepKind(step)) for step in sequence),
        algorithm=Candidate(algorithm),
        workspace=limit,
        env=env,
        cache=Cache(cache),
        api=Api(api),
        direction=Direction(direction),
    )
    times = [stream] * 5 if isinstance(stream, int | float) else stream or []
    outcome = {
        "status": Status.OK,
        "resolved": Resolved(Candidate(picks or algorithm), picked_math or case.precision.math),
        "workspace_required_bytes": need,
        "workspace_given_bytes": limit if isinstance(limit, int) else need,
        "kernels": ["offsets", "convolve"] if (picks or algorithm) == PRECOMP else ["convolve"],
        "error": OutputError(2.9e-4, 1.3e-3, 2e-3, 2e-2, 4096),
        "repeats": [repeat(time, queued) for time in times],
    }
    return replace(new_record(case), **outcome | fields)


def on_graph(role, stream=None, picks="eng47_k2=3", notes=("TENSOR_CORE",), **fields):
    """An ok case of the graph API, in which a role such as `heuristic` ran the engine `picks`."""
    case = record(role, stream, api="graph", kernels=[f"kernel_of_{picks}"], **fields)
    return replace(case, resolved=Resolved.of_engine(engine_of(picks), case.math, notes))


def refused(algorithm, status=Status.UNSUPPORTED, reason="CUDNN_STATUS_NOT_SUPPORTED", **fields):
    """A case that never ran."""
    blank = {"resolved": None, "kernels": None, "error": None, "workspace_given_bytes": None}
    return record(algorithm, status=status, reason=reason, **blank | fields)


def summary(*cases, device="SIMULATED Orin", **fields):
    """A finished run."""
    defaults = {
        "complete": True,
        "started": "2025-01-01T00:00:00Z",
        "config": {"name": "example"},
        "environment": {"device": device, "cudnn": "9.3.0", "cuda": "12.6", "sm_count": 16},
    }
    return Summary(cases=list(cases), **defaults | fields)


def full_group(scale=1.0, limits=(0, 16 * MIB, 256 * MIB), **common):
    """Every algorithm, the heuristic and find under each limit: ten cases a limit."""
    offers = {  # time, need
        GEMM: (410, 0),
        PRECOMP: (236, 18_816),
        "GEMM": (520, 7_225_344),
        "FFT_TILING": (1900, 40 * MIB),
        "WINOGRAD": (188, 410_112),
        "WINOGRAD_NONFUSED": (189, 25 * MIB),
        "FFT": (5000, 300 * MIB),
    }
    cases = []
    for limit in limits:
        fitting = [name for name, (_, need) in offers.items() if need <= limit]
        choosers = {
            "heuristic": PRECOMP if PRECOMP in fitting else GEMM,
            "find": min(fitting, key=offers.get),
        }
        for name in [*(algorithm for algorithm in NAMED_ALGORITHMS), *choosers]:
            picks = choosers.get(name, name)
            if picks not in offers:
                cases.append(refused(name, limit=limit, **common))
                continue
            time, need = offers[picks]
            where = {"limit": limit, "need": need, **common}
            if picks in fitting:
                times = [scale * time * jitter for jitter in (0.99, 1, 1.01, 1, 1)]
                cases.append(record(name, times, picks=picks, **where))
            else:
                cases.append(refused(name, Status.OVER_LIMIT, "needs more", **where))
    return cases


def ladder(**common):
    """Two algorithms that cross over at different shapes, since one costs the host more."""
    return [
        record(name, max(gpu, host), queued=gpu, size=size, layer="ladder", **common)
        for size, gpu in ((32, 120), (8, 20), (16, 50))
        for name, host in ((GEMM, 44), (PRECOMP, 61))
    ]


def shown(document, width=100):
    """A document as a pipe of that width would get it."""
    console = Console(file=io.StringIO(), width=width, force_terminal=False)
    print_document(document, console)
    return console.file.getvalue()


def tables(*cases, width=100, **fields):
    """The printed report of a run of these cases."""
    return shown(sweep_document(SweepResult(summary(*cases, **fields))), width)


def prose(*cases, **fields):
    """Likewise on one line, so that a test need not know where sentences wrap."""
    return " ".join(tables(*cases, **fields).split())
