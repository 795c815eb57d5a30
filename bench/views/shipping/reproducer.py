"""Writes one case as a stand-alone C++ program, by filling it into kernels/reproducer.cpp."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log2, prod, sqrt

from bench.check.bounds import error_bounds
from bench.check.operands import quantisation
from bench.errors import InputError
from bench.model.axes import Cache
from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.case import CONVOLUTIONS, Case, StepKind, at_least_2d
from bench.model.figure import Figure
from bench.model.precision import DataType
from bench.model.summary import CaseRecord, Resolved, Summary
from bench.resources import kernel_source
from bench.selection import select
from bench.text import printable, quote
from bench.views.shipping.c_text import (
    algorithm_constant,
    array,
    comment,
    constant,
    require_legacy_forward,
    string,
)

_CUDA = "/usr/local/cuda"
_CHECKED_ELEMENTS = 4096
_MEAN_SQUARE = 7 / 3  # of numbers spread evenly from 1 to 2
_OWN_KERNELS = (StepKind.RELU_KERNEL, StepKind.FILL)
_STREAM_SHARE = 0.25  # of `duration`: about what each of a sweep's passes gets
_MOST_SHOWN = 8
_FACTS = ("device", "jetpack", "power_mode", "driver", "cuda", "cudnn")
_FIGURES = (Figure.STREAM, Figure.QUEUED, Figure.HOST, Figure.CONV)


@dataclass(frozen=True)
class Reproducer:
    """A case, and what the run made of it."""

    case: Case
    resolved: Resolved
    workspace_bytes: int | None  # None: what the algorithm requires
    kernels_per_call: int = 1
    remarks: Sequence[str] = ()


def build_command(file_name: str) -> list[str]:
    """Returns the command that compiles it where CUDA and cuDNN are in their usual places."""
    return [
        *("c++", "-O2", "-std=c++14", file_name, "-o", "reproducer", f"-I{_CUDA}/include"),
        *(f"-L{_CUDA}/lib64", f"-L{_CUDA}/lib64/stubs", "-lcudnn", "-lnvrtc", "-lcuda"),
    ]


def reproducer_source(reproducer: Reproducer, file_name: str) -> str:
    """Returns the whole program. It omits the layer's name, since it is meant for strangers."""
    case = reproducer.case
    opening = [
        "Repeats one cuDNN convolution on random data: checks its output, then times it.",
        "",
        "Build and run, adding -I and -L if CUDA or cuDNN is elsewhere:",
        f"  {' '.join(build_command(file_name))}",
        "  ./reproducer",
        "",
        f"Case: {case.id.removeprefix(f'{case.layer}/')}",
        *reproducer.remarks,
    ]
    needs_steps = case.cache is Cache.COLD or any(s.kind in _OWN_KERNELS for s in case.sequence)
    sources = ("timing.cu", "steps.cu") if needs_steps else ("timing.cu",)
    kernels = "\n".join(kernel_source(name).read_text() for name in sources)
    program = kernel_source("reproducer.cpp").read_text()
    before, _, rest = program.partition("// @CASE@\n")
    between, _, after = rest.partition("@KERNELS@\n")
    constants = "".join(f"{line}\n" for line in _constants(reproducer))
    return "\n".join([*map(comment, opening), before + constants + between + kernels + after])


def _constants(reproducer: Reproducer) -> Iterator[str]:
    case, resolved = reproducer.case, reproducer.resolved
    shape, precision = at_least_2d(case.run_geometry, case.embedding), case.precision
    sizes = {"X": shape.input, "W": shape.filter, "Y": shape.output}
    sizes |= {"PAD": shape.pad, "STRIDE": shape.stride, "DILATION": shape.dilation}
    for name, values in sizes.items():
        yield f"const Sizes {name} = {array(values)};"
    yield f"const int GROUPS = {shape.groups};"
    yield f"const cudnnDataType_t DATA_TYPE = {constant(precision.storage)};"
    yield f"const cudnnDataType_t COMPUTE_TYPE = {constant(precision.accumulation)};"
    yield f"const cudnnDataType_t BIAS_TYPE = {constant(precision.storage.bias_type)};"
    yield f"const cudnnTensorFormat_t LAYOUT = {constant(case.layout)};"
    yield f"const cudnnMathType_t MATH_TYPE = {constant(resolved.math)};"
    yield f"const cudnnConvolutionFwdAlgo_t ALGORITHM = {algorithm_constant(resolved.algorithm)};"
    given_bytes = -1 if reproducer.workspace_bytes is None else reproducer.workspace_bytes
    yield f"const long long WORKSPACE_BYTES = {given_bytes}; // -1: what the algorithm requires"
    steps = (f"{{{step.kind.name}, {step.size_bytes or 0}}}" for step in case.sequence)
    yield f"const std::vector<Step> SEQUENCE = {{{', '.join(steps)}}};"
    yield f"const bool COLD_CACHE = {str(case.cache is Cache.COLD).lower()};"
    variables = (f"{{{string(name)}, {string(value)}}}" for name, value in case.env)
    yield f"const std::vector<Variable> VARIABLES = {{{', '.join(variables)}}};"
    yield ""
    yield from _sampling(reproducer)
    yield ""
    yield from _operands(reproducer)


def _sampling(reproducer: Reproducer) -> Iterator[str]:
    sampling, sequence = reproducer.case.sampling, reproducer.case.sequence
    per_call = max(1, reproducer.kernels_per_call)
    launches = sum(per_call if step.kind in CONVOLUTIONS else 1 for step in sequence)
    sample_ns = round(sampling.duration_ns * _STREAM_SHARE * sampling.repeats)
    yield f"const double WARM_UP_NS = {sampling.warmup_ns}, SAMPLE_NS = {sample_ns};"
    yield f"const int LAUNCHES_PER_ITERATION = {launches};"


def _operands(reproducer: Reproducer) -> Iterator[str]:
    """Yields the constants that size the random operands and bound the output's error.

    Floats are sized for an output near 1, and int8 so that its output is exact.
    """
    shape, precision = reproducer.case.run_geometry, reproducer.case.precision
    exponent = round(-log2(shape.fan_in * _MEAN_SQUARE**2) / 4)
    typical = sqrt(shape.fan_in) * _MEAN_SQUARE * 4.0**exponent
    largest, alpha = 0, 1.0
    if precision.storage is DataType.INT8:
        quantised = quantisation(reproducer.case.operation)
        largest, alpha, exponent, typical = quantised.largest, quantised.scale, 0, 1.0
    elements = min(_CHECKED_ELEMENTS, prod(shape.output))
    bounds = error_bounds(reproducer.case.operation, precision, reproducer.resolved, elements)
    yield "// Random floats are 1 to 2 times 2^EXPONENT in size, and random int8 1 to LARGEST_INT8."
    yield f"const int EXPONENT = {exponent}, LARGEST_INT8 = {max(1, largest)};"
    yield f"const float ALPHA = {alpha!r};"
    yield "// What rounding can explain, as a fraction of a typical output."
    yield f"const double TYPICAL_OUTPUT = {typical:.3g};"
    yield f"const double RMS_BOUND = {bounds.rms:.3g}, MAX_BOUND = {bounds.max:.3g};"
    yield f"const size_t CHECKED_ELEMENTS = {elements};"


def recorded_case(summary: Summary, record: CaseRecord, case: Case) -> Reproducer:
    """Returns what a reproducer needs of a row, given the case that the row stands for."""
    require_legacy_forward(record)
    resolved = record.resolved or Resolved(case.algorithm, case.precision.math)
    if resolved.algorithm not in NAMED_ALGORITHMS:
        raise InputError(
            f"cuDNN chose no algorithm for {printable(record.id)}, which is {record.status.value}. "
            "Give a case with a named algorithm."
        )
    given_bytes = record.workspace_given_bytes
    return Reproducer(
        case,
        resolved,
        record.workspace_limit_bytes if given_bytes is None else given_bytes,
        len(record.kernels or ()),
        list(_remarks(summary, record)),
    )


def one_case(summary: Summary, pattern: str) -> CaseRecord:
    """Returns the row that a pattern like those of `--only` picks. It must pick exactly one."""
    ids = [record.id for record in summary.cases]
    picked = select(ids, [pattern], "--reproducer")
    if len(picked) > 1:
        shown = "".join(f"\n  {printable(ids[index])}" for index in picked[:_MOST_SHOWN])
        raise InputError(
            f"--reproducer {quote(pattern)} matches {len(picked):,} cases. "
            f"Give one's id, such as:{shown}"
        )
    return summary.cases[picked[0]]


def _remarks(summary: Summary, record: CaseRecord) -> Iterator[str]:
    environment = summary.environment | summary.cudnns.get(record.cudnn or "", {})
    if record.padded_channels or record.padded_filters:
        yield "int8 needs multiples of 4, so the channels and filters below are padded."
    yield ""
    caveat = " (SIMULATED: no evidence about any GPU)" if summary.simulated else ""
    yield f"What bench saw{caveat}:"
    yield from (f"  {name}: {environment[name]}" for name in _FACTS if environment.get(name))
    yield f"  status: {record.status.value}" + (f", {record.reason}" if record.reason else "")
    for figure in _FIGURES:
        if (value := record.mean(figure)) is not None:
            yield f"  {figure.value}: {value:.0f}"
    yield from (f"  kernel: {name}" for name in dict.fromkeys(record.kernels or ()))
