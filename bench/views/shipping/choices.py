"""Lists a run's best choices as plain data, which is also their JSON."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from bench.analysis.choice import Choice
from bench.analysis.groups import Group
from bench.analysis.sweep import SweepResult
from bench.errors import InputError
from bench.model.axes import Cache, Embedding, Layout, Setting
from bench.model.candidate import LEGACY_ALGORITHMS, Api, Candidate, engine_of
from bench.model.case import StepKind
from bench.model.operation import Direction
from bench.model.precision import DataType, MathType
from bench.model.summary import Summary
from bench.units import format_shape
from bench.views.names import doubt_text, setting_name
from bench.views.sweep.preamble import run_warnings

JSON_START = '{\n  "choices_format":'


class LayerChoice(Struct, kw_only=True, frozen=True):
    """One layer at one shape and setting, and how to run it."""

    layer: str
    count: int
    input: tuple[int, ...]
    filters: int
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    pad: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    padded_channels: int | None
    padded_filters: int | None
    embedding: Embedding | None
    precision: str
    storage: DataType
    accumulation: DataType
    layout: Layout
    sequence: tuple[str, ...]
    cache: Cache
    deterministic: bool
    api: Api
    direction: Direction
    env: dict[str, str]

    algorithm: Candidate  # for the graph API, the engine's name
    engine: int | None  # its global index; None for the legacy API
    knobs: tuple[tuple[int, int], ...]  # each knob's number and value
    notes: tuple[str, ...]
    math: MathType
    workspace_bytes: int
    stream_ns: float
    case: str  # the id of the case that won
    certain: bool  # False if another algorithm may be faster.
    doubt: str | None  # This says why a choice is uncertain.

    @property
    def name(self) -> str:
        """The layer's name, followed by whatever is unusual in its setting."""
        _, unusual = Setting.of(self).labels()
        return " ".join((self.layer, *unusual))

    @property
    def is_forward_algorithm(self) -> bool:
        """Whether a program that knows only the legacy forward calls would run it rightly."""
        usual = self.api is Api.LEGACY and self.direction is Direction.FORWARD
        return usual and StepKind.CONV_BIAS not in self.sequence


class ShippedChoices(Struct, kw_only=True, frozen=True):
    """The choices, and the machine that they hold for."""

    choices_format: int = 1
    simulated: bool
    board: str | None
    device: str | None
    jetpack: str | None
    power_mode: str | None
    cuda: str | None
    cudnn: str | None
    started: str
    warnings: list[str]
    workspace_bytes: int  # one buffer that serves every layer
    layers: list[LayerChoice]  # only forward algorithms, since its readers may know no others
    calls: list[LayerChoice]  # every choice, in either API and any direction
    without_choice: list[str]

    @property
    def cudnn_number(self) -> int:
        """The cuDNN version as `cudnnGetVersion` returns it, or 0 if it is unknown."""
        version = re.match(r"([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{1,2})", self.cudnn or "")
        if version is None:
            return 0
        major, minor, patch = map(int, version.groups())
        return major * (10_000 if major >= 9 else 1000) + minor * 100 + patch


def choices_of(result: SweepResult) -> ShippedChoices:
    """Returns the choices to ship. Raises InputError if there are none, or several cuDNNs."""
    summary = result.summary
    environment = _environment(summary)
    made = {group: result.choices[group] for group in result.groups}  # The summary sets the order.
    layers = [_layer_choice(choice) for choice in made.values() if choice]
    if not layers:
        raise InputError(
            "No case of this run ended well with a time, so there is nothing to choose. "
            "To see why, run the same command without --choices."
        )
    facts: dict[str, Any] = {
        name: None if environment.get(name) is None else str(environment[name])
        for name in ("device", "jetpack", "power_mode", "cuda", "cudnn")
    }
    return ShippedChoices(
        simulated=summary.simulated,
        board=summary.board,
        **facts,
        started=summary.started,
        warnings=[warning.text for warning in run_warnings(summary)],
        workspace_bytes=max(layer.workspace_bytes for layer in layers),
        layers=[layer for layer in layers if layer.is_forward_algorithm],
        calls=layers,
        without_choice=[_group_name(group) for group, choice in made.items() if not choice],
    )


def choices_json(choices: ShippedChoices) -> str:
    """Returns the text of the whole JSON file."""
    return msgspec.json.format(msgspec.json.encode(choices), indent=2).decode() + "\n"


def _environment(summary: Summary) -> dict[str, Any]:
    labels = list(dict.fromkeys(record.cudnn for record in summary.cases if record.cudnn))
    if len(labels) > 1:
        raise InputError(
            "Choices hold for one cuDNN, and this run measured several. "
            f"Pick one, as with: --only {'cudnn=' + labels[0]!r}"
        )
    return summary.environment | (summary.cudnns.get(labels[0], {}) if labels else {})


def _layer_choice(choice: Choice) -> LayerChoice:
    best, record = choice.best, choice.best.record
    engine = engine_of(best.ran.algorithm) if record.api is Api.GRAPH else None
    legacy = record.api is Api.LEGACY and best.ran.algorithm in LEGACY_ALGORITHMS[record.direction]
    if not (engine or legacy) or best.stream is None:
        raise InputError(f"The case {record.id!r} does not say what ran. Run the sweep again.")
    own: dict[str, Any] = {
        "algorithm": best.ran.algorithm,
        "engine": engine.number if engine else None,
        "knobs": engine.knobs if engine else (),
        "notes": best.ran.notes,
        "math": best.ran.math,
        "workspace_bytes": choice.sufficient_bytes,
        "stream_ns": best.stream.mean,
        "case": record.id,
        "certain": choice.certain,
        "doubt": doubt_text(choice) or None,
    }
    copied = (name for name in LayerChoice.__struct_fields__ if name not in own)
    return LayerChoice(**own, **{name: getattr(record, name) for name in copied})


def _group_name(group: Group) -> str:
    shape = f"{format_shape(group.geometry.input)}/{group.geometry.filter_label}"
    return f"{group.layer}: {shape}; {setting_name(group.setting)}"
