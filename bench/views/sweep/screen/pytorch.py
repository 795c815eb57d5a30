"""Words the answer to a PyTorch user: what cuDNN's pick costs, and the line that gets each gain."""

from collections.abc import Iterator

from bench.analysis.network.pytorch import Alternative, PytorchAnswer, Way
from bench.analysis.sweep import SweepResult
from bench.model.axes import Layout
from bench.model.candidate import DEFAULT_ENGINES
from bench.render.document import Lines, Paragraph, Role
from bench.render.numbers import times
from bench.render.screen import Part, elastic_list
from bench.text import counted
from bench.units import format_ns
from bench.views.engines import BENCHMARK_MODE, PYTORCHS_PICK
from bench.views.names import setting_name, total_text
from bench.views.sweep.network import network_name
from bench.views.sweep.screen.answer import short

_LEAST_LINES = 9
_CAVEAT = "PyTorch runs some layers itself, so confirm each gain in your program."
_ROUNDING = " Check its accuracy too."
_NO_SEARCH = "To learn whether cudnn.benchmark is worth it, add find to algorithms."
_SUBJECTS = {
    Way.SEARCH: "cudnn.benchmark (find)",
    Way.BEST_ENGINE: "The best engine",
    Way.BEST_LEGACY: "The best legacy algorithm",
    Way.LEGACY_PICK: "The legacy API's own pick",
}
_LIMITS = {Way.BEST_ENGINE: "cannot pin an engine", Way.BEST_LEGACY: "cannot pin an algorithm"}
_AUTOCAST = {"fp16": "torch.float16", "bf16": "torch.bfloat16"}
_ALLOWS_TF32 = {"tf32": True, "fp32": False}
_CHANNELS_LAST = {2: "torch.channels_last", 3: "torch.channels_last_3d"}


def pytorch_section(result: SweepResult) -> list[Part]:
    """Returns the time of cuDNN's pick and a line on each alternative, if the run has them."""
    answer = result.pytorch_answer
    if answer is None:
        return []
    return [elastic_list(Lines(list(_lines(answer))), "line", least=_LEAST_LINES)]


def _lines(answer: PytorchAnswer) -> Iterator[Paragraph]:
    group = answer.layers[0].group
    if answer.network:
        subject = counted(answer.convolutions, "convolution")
        setting = network_name(answer.network)
    else:
        subject, setting = short(group.layer), setting_name(group.setting)
    yield Paragraph(
        f"{PYTORCHS_PICK} takes {total_text(answer.total)} for {subject} ({short(setting, 80)}).",
        Role.STRONG,
    )
    if not answer.has(Way.SEARCH):
        yield Paragraph(_NO_SEARCH)
    # The legacy API's pick is worth a line only as a way to get some of that API's gain.
    shown = [e for e in answer.alternatives if e.gains or e.way is not Way.LEGACY_PICK]
    yield from (Paragraph(_sentence(each, answer)) for each in shown)
    if gains := [each for each in shown if each.gains]:
        rounds = any(each.precision != group.setting.precision for each in gains)
        yield Paragraph(_CAVEAT + (_ROUNDING if rounds else ""), Role.MUTED)


def _sentence(other: Alternative, answer: PytorchAnswer) -> str:
    subject = _SUBJECTS.get(other.way) or f"{short(other.precision)} {other.layout.value}"
    if other.convolutions < answer.convolutions:
        subject += f", on the {counted(other.convolutions, 'convolution')} timed both ways,"
    if not other.differs:
        return f"{subject} gains nothing beyond noise."
    lead = f"{times(other.factor)} {'faster' if other.gains else 'slower'}"
    text = f"{subject} is {lead} ({format_ns(other.total.mean)})"
    if not other.gains:
        return f"{text}."
    if lines := _switches(other, answer):
        return f"{text}: {' and '.join(lines)}"
    return f"{text}, but PyTorch {_LIMITS.get(other.way, 'has no switch for it')}."


def _switches(other: Alternative, answer: PytorchAnswer) -> list[str]:
    """Returns what to write in PyTorch to run that way, or nothing if it cannot be asked for."""
    group = answer.layers[0].group
    if other.way is Way.SEARCH:
        engines = group.entries[0].record.engines or DEFAULT_ENGINES
        limit = f"torch.backends.cudnn.benchmark_limit = {engines}"
        return [BENCHMARK_MODE] if engines == DEFAULT_ENGINES else [BENCHMARK_MODE, limit]
    if other.way is Way.LEGACY_PICK:
        return ["export TORCH_CUDNN_V8_API_DISABLED=1"]
    lines = []
    if other.precision != group.setting.precision:
        lines.append(_precision_switch(group.setting.precision, other.precision))
    if other.layout is not group.setting.layout:
        lines.append(_layout_switch(other.layout, answer))
    return lines if all(lines) else []


def _precision_switch(old: str, new: str) -> str:
    if new in _AUTOCAST:
        return f'with torch.autocast("cuda", {_AUTOCAST[new]})'
    if new not in _ALLOWS_TF32:
        return ""
    line = f"torch.backends.cudnn.allow_tf32 = {_ALLOWS_TF32[new]}"
    return line if old in _ALLOWS_TF32 else f"model.float(), no autocast, {line}"


def _layout_switch(layout: Layout, answer: PytorchAnswer) -> str:
    """Returns the line that converts a model. One format serves only 2-D or only 3-D layers."""
    rank, *others = {layer.group.geometry.rank for layer in answer.layers}
    if others or rank not in _CHANNELS_LAST:
        return ""
    name = _CHANNELS_LAST[rank] if layout is Layout.NHWC else "torch.contiguous_format"
    return f"model.to(memory_format={name})"
