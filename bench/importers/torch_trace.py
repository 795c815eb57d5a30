"""Finds the layers in a PyTorch trace that was recorded with shapes, and their time there."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench.config.faults import Invalid
from bench.files.kinds import FileKind
from bench.importers.inventory import Convolution, Inventory
from bench.importers.tensors import checked
from bench.importers.torch_events import OperatorCall, operator_calls
from bench.invocation import command
from bench.model.candidate import Api
from bench.model.precision import PRESETS, DataType, Precision
from bench.model.torch_operators import DATA_TYPES, NotRecorded, TorchConvolution
from bench.text import counted, printable, quote
from bench.units import format_shape

_HOW_TO_RECORD = (
    "Record it again with PyTorch 2.1 or newer, outside any CUDA graph, and with "
    "torch.profiler.profile(record_shapes=True)."
)
_WITHOUT_CUDNN = ("aten::convolution", "aten::_convolution")

_Recorded = tuple[OperatorCall, TorchConvolution]


def read_torch_trace(content: bytes | bytearray, path: Path) -> Inventory:
    """Returns the layers of one step of a trace, or of all of it if it marks no steps."""
    calls = operator_calls(content, printable(str(path)))
    steps = {call.step for call in calls} - {None}
    calls = [call for call in calls if call.step or not steps]
    recorded: list[_Recorded] = []
    left_out: Counter[tuple[str, str]] = Counter()
    lacking = "convolutions of PyTorch's"
    for call in calls:
        try:
            recorded.append((call, call.convolution()))
        except NotRecorded as missing:
            lacking = f"{missing} for its convolutions"
            left_out[call.operator, f"the trace does not hold its {missing}"] += 1
    if not recorded:
        raise Invalid(
            f"this trace holds no {lacking}. {_HOW_TO_RECORD}\n"
            f"To see why the GPU was idle in it: {printable(command('explain', path))}"
        )
    inventory = _inventory(_times_ns(recorded, left_out), left_out, len(steps))
    _note_doubts(inventory, recorded)
    return inventory


def _times_ns(
    recorded: Sequence[_Recorded], left_out: Counter[tuple[str, str]]
) -> dict[Convolution, list[int]]:
    """Returns the GPU time of each run of each layer, with 0 where the trace does not show it."""
    # A backward operator does not record the flags, so it gets those of the forward ones.
    allow_tf32 = not any(layer.allow_tf32 is False for _, layer in recorded)
    deterministic = any(layer.deterministic for _, layer in recorded)
    times_ns: dict[Convolution, list[int]] = defaultdict(list)
    for call, layer in recorded:
        parts_ns = call.gpu_ns if len(layer.directions) > 1 else (sum(call.gpu_ns),)
        if len(parts_ns) != len(layer.directions):
            parts_ns = (0,) * len(layer.directions)
        for direction, time_ns in zip(layer.directions, parts_ns, strict=True):
            try:
                convolution = Convolution(
                    checked(layer.geometry),
                    _precision(layer.type_name, _flag(layer.allow_tf32, allow_tf32)),
                    layer.layout,
                    steps=("conv_bias_relu",) if layer.fused else ("conv",),
                    direction=direction,
                    api=Api.GRAPH,
                    deterministic=_flag(layer.deterministic, deterministic),
                )
            except Invalid as fault:
                shape = format_shape(layer.geometry.input[:8])
                left_out[f"{call.operator} on {shape}", str(fault)] += 1
            else:
                times_ns[convolution.unembedded()].append(time_ns)
    return times_ns


def _flag(recorded: bool | None, elsewhere: bool) -> bool:
    return elsewhere if recorded is None else recorded


def _precision(type_name: str, allow_tf32: bool) -> Precision:
    if type_name not in DATA_TYPES:
        raise Invalid(f"bench has no precision for {quote(type_name)}")
    storage = DATA_TYPES[type_name]
    return PRESETS["tf32" if storage is DataType.FP32 and allow_tf32 else storage.value]


def _inventory(
    times_ns: dict[Convolution, list[int]], left_out: Counter[tuple[str, str]], steps: int
) -> Inventory:
    inventory = Inventory(FileKind.TORCH_TRACE.noun)

    def per_step(count: int) -> int:
        return max(1, round(count / max(steps, 1)))

    for (what, reason), count in left_out.items():
        inventory.leave_out(what, reason, per_step(count))
    for convolution, runs_ns in times_ns.items():
        inventory.add(convolution, count=per_step(len(runs_ns)))
        if shown_ns := [time_ns for time_ns in runs_ns if time_ns]:
            inventory.observed_ns[convolution] = round(median(shown_ns))
    if not steps:
        inventory.note("The trace has no ProfilerStep ranges, so the counts cover all of it.")
        inventory.note_passes("trace")
    elif any(len(runs_ns) % steps for runs_ns in times_ns.values()):
        inventory.note(f"Its {steps:,} steps differ, so a count is their rounded mean, or 1.")
    else:
        inventory.note(f"Counts are per step, and the trace holds {counted(steps, 'step')}.")
    return inventory


def _note_doubts(inventory: Inventory, recorded: Sequence[_Recorded]) -> None:
    if not inventory.observed_ns:
        inventory.note("It shows no GPU time for them. For that, record ProfilerActivity.CUDA too.")
    elif untimed := len(inventory.counts) - len(inventory.observed_ns):
        inventory.note(f"It shows no separate GPU time for {counted(untimed, 'layer')}.")
    if any(call.operator in _WITHOUT_CUDNN and call.gpu_ns for call, _ in recorded):
        inventory.note("PyTorch ran some layers with its own kernels, and a sweep runs cuDNN's.")
    if any(layer.layout is None for _, layer in recorded):
        inventory.note(
            "It holds no tensor strides, so the layout is taken as NCHW. If the model is "
            "channels-last, sweep with --set layout=NHWC."
        )
