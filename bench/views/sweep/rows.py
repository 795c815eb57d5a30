"""Flattens each case into one row, with the columns of summary.csv and `bench.load_cases`."""

from typing import Any

from bench.analysis import figures
from bench.analysis.choice import Choice
from bench.analysis.groups import Entry
from bench.analysis.idle import LossKind
from bench.analysis.sweep import SweepResult
from bench.model.axes import SWITCHES
from bench.model.figure import PLANNING, Figure
from bench.model.summary import CaseRecord, Pass, Summary
from bench.units import format_shape
from bench.views.engines import knobs_text
from bench.views.sweep.energy import energy_columns
from bench.views.sweep.roofline import share_columns

_MEANS = (
    Figure.CONV,
    Figure.STREAM,
    Figure.QUEUED,
    Figure.GRAPH,
    Figure.HOST,
    Figure.HOST_LATE,
    Figure.DEVICE_GAP,
    Figure.EVENT_PAIR,
    Figure.STREAM_LAUNCHES,
    Figure.QUEUED_LAUNCHES,
    Figure.STALL,
    Figure.UNATTRIBUTED,
    Figure.FIRST_CALL,
    Figure.COLD,
    Figure.FLUSH,
    Figure.GAP_P50,
    Figure.GAP_P99,
)
_ENVIRONMENT = ("power_mode", "jetpack", "l4t", "cuda", "driver", "bench")
_MAXIMA = (Figure.GAP_MAX, Figure.HOST_CALL_MAX)


def case_rows(result: SweepResult) -> list[dict[str, Any]]:
    """Returns a row for every case, in the summary's order. None means not measured."""
    summary = result.summary
    run = {key: summary.environment.get(key) for key in ("device", "cudnn")}
    rows = {}
    for group, choice in result.choices.items():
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
                **_later_columns(record),
                "certain": choice.certain if choice and entry is choice.best else None,
                **_circumstances(summary, record),
                **energy_columns(result, group, entry),
                **share_columns(entry, summary),
            }
    return [rows[id(record)] for record in summary.cases]


def _circumstances(summary: Summary, record: CaseRecord) -> dict[str, Any]:
    """Returns the columns that tell one run's rows from another's."""
    environment = summary.environment | summary.cudnns.get(record.cudnn or "", {})
    return {
        "board": record.timed_on or summary.board,
        "date": summary.started or None,
        "label": summary.label,
        **{field: environment.get(field) for field in _ENVIRONMENT},
    }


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
        **_setting(record),
        "api": record.api.value,
        "algorithm": record.algorithm,
        "workspace": record.workspace,
        "workspace_limit_bytes": record.workspace_limit_bytes,
    }


def _setting(record: CaseRecord) -> dict[str, str | None]:
    """Returns a column for each axis. A switch that does not apply to the layer stays empty."""
    spelt = record.key.work.setting.spelt()
    del spelt["cudnn"]  # Every row names its cuDNN, whether or not that is an axis.
    for placed_elsewhere in ("api", "direction", "deterministic"):
        del spelt[placed_elsewhere]
    return spelt | {each.name: None for each in SWITCHES if getattr(record, each.name) is None}


def _later_columns(record: CaseRecord) -> dict[str, Any]:
    """Returns the columns that come last, so that each of format 1's keeps its position."""
    engine = record.resolved if record.resolved and record.resolved.engine else None
    return {
        "direction": record.direction.value,
        "deterministic": record.deterministic,
        "engines": record.engines,
        "resolved_engine": engine.engine if engine else None,
        "knobs": knobs_text(engine) if engine else None,
        "numerical_notes": " ".join(engine.notes) if engine else None,
        **{figure.value: record.mean(figure) for figure in PLANNING},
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
        "resolved_algorithm": resolved.algorithm if resolved else None,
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
        **{figure.value: record.mean(figure) for figure in _MEANS},
        **{figure.value: record.largest(figure) for figure in _MAXIMA},
        "stream_noise_ns": entry.stream.noise if entry.stream else None,
        "tflops": figures.tflops(record),
        "lost_ns": None if lost.kind is LossKind.NOT_MEASURED else lost.lost_ns,
        "lost_kind": lost.kind.value,
        "idle_ns": lost.idle_ns,
        "stream_gpu_mhz": figures.gpu_mhz(record, Pass.STREAM),
        "queued_gpu_mhz": figures.gpu_mhz(record, Pass.QUEUED),
    }
