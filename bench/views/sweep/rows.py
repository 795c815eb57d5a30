"""One flat row for each case: the columns of `summary.csv` and of `bench.load_cases`."""

from typing import Any

from bench.analysis import figures
from bench.analysis.choice import Choice, choose
from bench.analysis.groups import Entry, group_cases
from bench.analysis.idle import LossKind
from bench.model.summary import CaseRecord, Pass, Summary
from bench.units import format_shape

_MEANS = (
    "conv_ns",
    "stream_ns",
    "queued_ns",
    "graph_ns",
    "host_ns",
    "host_late_ns",
    "device_gap_ns",
    "event_pair_ns",
    "stream_launches_ns",
    "queued_launches_ns",
    "stall_ns",
    "unattributed_ns",
    "first_call_ns",
    "cold_ns",
    "flush_ns",
    "gap_p50_ns",
    "gap_p99_ns",
)
_MAXIMA = ("gap_max_ns", "host_call_max_ns")


def case_rows(summary: Summary) -> list[dict[str, Any]]:
    """In the summary's order, whatever each case's status. None means not measured."""
    run = {key: summary.environment.get(key) for key in ("device", "cudnn")}
    rows = {}
    for group in group_cases(summary.cases):
        choice = choose(group)
        for entry in group.entries:
            record = entry.record
            rows[id(record)] = {
                "id": record.id,
                **run,
                "cudnn": record.cudnn or run["cudnn"],
                **_question(record),
                **_outcome(record),
                **_standing(entry, choice),
                **_figures(entry),
            }
    return [rows[id(record)] for record in summary.cases]


def _question(record: CaseRecord) -> dict[str, Any]:
    return {
        "layer": record.layer,
        "count": record.count,
        "input": format_shape(record.input),
        "output": format_shape(record.output),
        "filters": record.filters,
        "kernel": format_shape(record.kernel),
        "stride": format_shape(record.stride),
        "pad": format_shape(record.pad),
        "dilation": format_shape(record.dilation),
        "groups": record.groups,
        "padded_channels": record.padded_channels,
        "padded_filters": record.padded_filters,
        "flops": record.flops,
        "precision": record.precision,
        "layout": record.layout.value,
        "sequence": "+".join(record.sequence),
        "embedding": record.embedding.value if record.embedding else None,
        "cache": record.cache.value,
        "env": " ".join(f"{name}={value}" for name, value in sorted(record.env.items())),
        "api": record.api,
        "algorithm": record.algorithm.value,
        "workspace": record.workspace,
        "workspace_limit_bytes": record.workspace_limit_bytes,
    }


def _outcome(record: CaseRecord) -> dict[str, Any]:
    resolved, error, kernels = record.resolved, record.error, record.kernels
    skipped = (
        f"{', '.join(which.value for which in passes)}: {reason}"
        for reason, passes in figures.pass_reasons(record).items()
    )
    return {
        "status": record.status.value,
        "reason": record.reason,
        "resolved_algorithm": resolved.algorithm.value if resolved else None,
        "resolved_math": resolved.math.value if resolved else None,
        "workspace_required_bytes": record.workspace_required_bytes,
        "workspace_given_bytes": record.workspace_given_bytes,
        "kernel_count": None if kernels is None else len(kernels),
        "kernels": None if kernels is None else "; ".join(kernels),
        "error_rms": error.rms if error else None,
        "error_max": error.max if error else None,
        "blocking_call": record.blocking_call,
        "notes": "; ".join((*record.notes, *skipped)),
    }


def _standing(entry: Entry, choice: Choice | None) -> dict[str, Any]:
    if choice is None or entry not in choice.ties:
        return {"standing": None}
    return {"standing": "best" if entry is choice.best else "tie"}


def _figures(entry: Entry) -> dict[str, Any]:
    record, lost = entry.record, entry.lost
    return {
        "repeats": len(record.repeats),
        **{field: figures.mean(record, field) for field in _MEANS},
        **{field: figures.largest(record, field) for field in _MAXIMA},
        "stream_noise_ns": entry.stream.noise if entry.stream else None,
        "tflops": figures.tflops(record),
        "lost_ns": None if lost.kind is LossKind.NOT_MEASURED else lost.lost_ns,
        "lost_kind": lost.kind.value,
        "idle_ns": lost.idle_ns,
        "stream_gpu_mhz": figures.gpu_mhz(record, Pass.STREAM),
        "queued_gpu_mhz": figures.gpu_mhz(record, Pass.QUEUED),
    }
