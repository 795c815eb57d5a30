"""The kernels of `heuristic` on the graph API against those that PyTorch launches."""

from collections.abc import Sequence
from itertools import product

from bench.gpu.graph import UNNAMED_KERNEL
from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC
from bench.model.operation import Direction
from bench.runner.cudnns import variables_for
from bench.runner.messages import CudnnVersion
from bench.runner.process import START_TIMEOUT_NS, RestartingWorker
from bench.trace.names import demangle, shorten
from tests.gpu_check import pytorch
from tests.gpu_check.cases import case_of, name_of, on_graph
from tests.gpu_check.findings import CannotRun, Findings, Scale
from tests.gpu_check.workers import probe

# PyTorch gives all of these to cuDNN. It has kernels of its own for depthwise layers.
_LAYERS = {Scale.FULL: ("block2", "stem", "batched"), Scale.QUICK: ("tiny",)}
_FORMATS = (("tf32", Layout.NCHW), ("fp16", Layout.NHWC))
_PYTORCHS_OWN = "at::native::"


def run(findings: Findings, scale: Scale) -> None:
    """Profiles PyTorch, and then probes the same layers on the cuDNN that PyTorch loaded."""
    cases = [
        on_graph(case_of(name, HEURISTIC, precision, layout=layout), direction)
        for name, (precision, layout), direction in product(_LAYERS[scale], _FORMATS, Direction)
    ]
    try:
        launched = [pytorch.kernels_of(case) for case in cases]
        version = pytorch.cudnn_version()
    except Exception as error:  # PyTorch has no common base for its errors.
        raise CannotRun(f"PyTorch raised {type(error).__name__}: {error}") from error
    if not any(launched):
        raise CannotRun("PyTorch's profiler saw no kernel; it needs CUPTI, and on a Jetson root")

    with RestartingWorker(variables_for(pytorch.loaded_cudnn()).items()) as worker:
        ours = worker.ask(CudnnVersion(), START_TIMEOUT_NS)
        if not isinstance(ours, str):
            raise CannotRun(f"bench cannot start on PyTorch's cuDNN: {ours.reason}")
        if ours != version:
            raise CannotRun(f"PyTorch has cuDNN {version} and bench {ours}, whose picks may differ")
        for case, theirs in zip(cases, launched, strict=True):
            probed, name = probe(worker, findings, case), name_of(case)
            cells = {
                "case": name,
                "engine": probed.resolved and probed.resolved.engine,
                "bench": _listed(probed.kernels or ()) or probed.reason,
                "pytorch": _listed(theirs),
            }
            findings.row("Kernels of one call", cells)
            judge(findings, name, probed.kernels, theirs)
    findings.answer(f"Compared {len(cases)} cases with PyTorch, both on cuDNN {version}.")


def judge(findings: Findings, name: str, ours: Sequence[str] | None, theirs: Sequence[str]) -> None:
    """Claims that both launched the same cuDNN kernels, in any order, by their whole names."""
    cudnns = [kernel for kernel in map(demangle, theirs) if _PYTORCHS_OWN not in kernel]
    if not ours or UNNAMED_KERNEL in ours:
        findings.inconclusive(f"{name}: bench could not name its kernels")
    elif not cudnns:
        findings.inconclusive(f"{name}: PyTorch's profiler saw no kernel of cuDNN's")
    elif sorted(map(demangle, ours)) == sorted(cudnns):
        findings.expect(True, f"{name}: both launch {_listed(ours)}")
    else:
        both = f"bench launches {_listed(ours)}, and PyTorch {_listed(cudnns)}"
        findings.expect(False, f"{name}: the kernels or their template arguments differ: {both}")


def _listed(kernels: Sequence[str]) -> str:
    return ", ".join(map(shorten, kernels))
