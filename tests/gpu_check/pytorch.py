"""Runs one of a case's convolutions in PyTorch, with its default settings, under its profiler."""

import importlib
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.model.axes import Layout
from bench.model.case import Case
from bench.model.operation import Direction

_DEVICE = "cuda"
_TYPES = {"tf32": "float32", "fp16": "float16"}  # PyTorch allows TF32 in convolutions by default.
_MAPPED_CUDNN = re.compile(r" (/.*/libcudnn\.so\.[\d.]+)$", re.MULTILINE)


def kernels_of(case: Case) -> list[str]:
    """Returns the names of the kernels that one call launches, after one call to warm up."""
    torch, convolve = _torch(), _call_of(case)
    convolve()
    torch.cuda.synchronize()
    activity = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[activity.CPU, activity.CUDA]) as profile:
        convolve()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        events = json.loads(path.read_text(errors="replace"))["traceEvents"]
    return [event["name"] for event in events if event.get("cat", "").lower() == "kernel"]


def cudnn_version() -> str:
    """Returns the version of PyTorch's cuDNN, such as `9.3.0`."""
    number = _torch().backends.cudnn.version()
    major, rest = divmod(number, 10_000 if number >= 90_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def loaded_cudnn() -> Path | None:
    """Returns the cuDNN that this process has loaded, or None if PyTorch has its own built in."""
    found = _MAPPED_CUDNN.search(Path("/proc/self/maps").read_text(errors="replace"))
    return Path(found[1]) if found else None


def _call_of(case: Case) -> Callable[[], object]:
    """Returns a call that computes only the case's result, on tensors that need no copy."""
    torch, shape = _torch(), case.geometry
    dtype = getattr(torch, _TYPES[case.precision.name])
    memory_format = torch.channels_last if case.layout is Layout.NHWC else torch.contiguous_format
    x, w, dy = (
        torch.randn(sizes, dtype=dtype, device=_DEVICE).contiguous(memory_format=memory_format)
        for sizes in (shape.input, shape.filter, shape.output)
    )
    # The two after the dilation say that it is not transposed, and has no output padding.
    settings = (shape.stride, shape.pad, shape.dilation, False, (0, 0), shape.groups)
    if case.direction is Direction.FORWARD:
        return lambda: torch.ops.aten.convolution(x, w, None, *settings)
    of_data = case.direction is Direction.BACKWARD_DATA
    wanted = (of_data, not of_data, False)  # the gradients of x, w and the bias
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, None, *settings, wanted)


def _torch() -> Any:
    return importlib.import_module("torch")
