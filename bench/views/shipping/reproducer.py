"""Writes one case as a stand-alone C++ program, by filling it into kernels/reproducer.cpp."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log2, prod, sqrt

from bench.check.bounds import error_bounds
from bench.check.operands import quantisation
from bench.errors import InputError
from bench.model.axes import Cache
from bench.model.candidate import LEGACY_ALGORITHMS, Api, engine_of
from bench.model.case import CONVOLUTIONS, Case, Step, StepKind, at_least_2d
from bench.model.figure import Figure
from bench.model.operation import Direction
from bench.model.precision import DataType
from bench.model.refusals import refusal
from bench.model.summary import CaseRecord, Resolved, Summary
from bench.resources import kernel_source
from bench.selection import select
from bench.text import printable, quote
from bench.views.shipping.c_text import algorithm_constant, array, comment, constant, string
from bench.views.shipping.template import definitions_for, fill

_CUDA = "/usr/local/cuda"
_FEWEST_CHECKED, _MOST_CHECKED = 64, 4096
_CHECKED_PRODUCTS = 1 << 25  # The reference takes a few seconds for so many.
_MEAN_SQUARE = 7 / 3  # of numbers spread evenly from 1 to 2
_ALGORITHM_TYPES = {
    Direction.FORWARD: "cudnnConvolutionFwdAlgo_t",
    Direction.BACKWARD_DATA: "cudnnConvolutionBwdDataAlgo_t",
    Direction.BACKWARD_FILTER: "cudnnConvolutionBwdFilterAlgo_t",
}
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
    features = _features(reproducer)
    kinds = dict.fromkeys(map(_step_name, case.sequence))
    convolution = kernel_source(f"reproducer_{case.api.value}.cpp").read_text()
    texts = {
        "step_kinds": f"enum StepKind {{ {', '.join(kinds)} }};",
        "case": "\n".join(_constants(reproducer, features)),
        "kernels": _kernels(case, features),
        "convolution": fill(convolution, features, {}),
    }
    program = fill(kernel_source("reproducer.cpp").read_text(), features, texts)
    return "\n".join([*map(comment, opening), program])


def _features(reproducer: Reproducer) -> set[str]:
    """Returns the names by which the templates select the code that this case needs."""
    case = reproducer.case
    other_steps = {step.kind.value for step in case.sequence if step.kind not in CONVOLUTIONS}
    engine = engine_of(reproducer.resolved.algorithm)
    derived = {
        "fused": case.fused,
        "int8": case.precision.storage is DataType.INT8,
        "variables": bool(case.env),
        "knobs": bool(engine and engine.knobs),
        "listed": engine_of(case.algorithm) is None,  # cuDNN's ranking gave the engine
        "scratch": bool(other_steps & {StepKind.MEMSET.value, StepKind.FILL.value}),
        "prepared_steps": bool(other_steps) or case.cache is Cache.COLD,
    }
    axes = (case.api, case.direction, case.cache, case.convolution)
    return {each.value for each in axes} | other_steps | {name for name in derived if derived[name]}


def _step_name(step: Step) -> str:
    """Returns the step's name in the program, where a fused convolution is CONV too."""
    return StepKind.CONV.name if step.kind in CONVOLUTIONS else step.kind.name


def _kernels(case: Case, features: set[str]) -> str:
    """Returns the CUDA source of those of bench's kernels that the program launches."""
    by_feature = {
        StepKind.RELU_KERNEL.value: f"bench_relu{8 * case.precision.storage.size_bytes}",
        StepKind.FILL.value: "bench_fill",
        Cache.COLD.value: "bench_flush",
    }
    wanted = [name for feature, name in by_feature.items() if feature in features]
    source = "\n".join(kernel_source(name).read_text() for name in ("timing.cu", "steps.cu"))
    return definitions_for(["bench_gate", "bench_clock_probe", *wanted], source)


def _constants(reproducer: Reproducer, features: set[str]) -> Iterator[str]:
    case = reproducer.case
    shape, precision = at_least_2d(case.run_geometry, case.embedding), case.precision
    sizes = {"X": shape.input, "W": shape.filter, "Y": shape.output}
    sizes |= {"PAD": shape.pad, "STRIDE": shape.stride, "DILATION": shape.dilation}
    for name, values in sizes.items():
        yield f"const Sizes {name} = {array(values)};"
    yield f"const int GROUPS = {shape.groups};"
    yield f"const cudnnDataType_t DATA_TYPE = {constant(precision.storage)};"
    yield f"const cudnnDataType_t COMPUTE_TYPE = {constant(precision.accumulation)};"
    if case.bias_bytes:
        yield f"const cudnnDataType_t BIAS_TYPE = {constant(precision.storage.bias_type)};"
    yield f"const cudnnTensorFormat_t LAYOUT = {constant(case.layout)};"
    yield from _candidate(reproducer)
    given_bytes = -1 if reproducer.workspace_bytes is None else reproducer.workspace_bytes
    yield f"const long long WORKSPACE_BYTES = {given_bytes}; // -1: what the call requires"
    steps = (
        f"{{{_step_name(step)}, {step.size_bytes or 0}}}"
        if "scratch" in features
        else f"{{{_step_name(step)}}}"
        for step in case.sequence
    )
    yield f"const std::vector<Step> SEQUENCE = {{{', '.join(steps)}}};"
    if case.env:
        variables = (f"{{{string(name)}, {string(value)}}}" for name, value in case.env)
        yield f"const std::vector<Variable> VARIABLES = {{{', '.join(variables)}}};"
    yield ""
    yield from _sampling(reproducer)
    yield ""
    yield from _operands(reproducer)


def _candidate(reproducer: Reproducer) -> Iterator[str]:
    """Yields the constants that name the engine and its knobs, or the legacy algorithm."""
    resolved, direction = reproducer.resolved, reproducer.case.direction
    if engine := engine_of(resolved.algorithm):
        yield f"const int64_t ENGINE = {engine.number}; // Its number holds for one cuDNN version."
        if engine.knobs:
            yield f"const std::vector<Knob> KNOBS = {{{', '.join(map(array, engine.knobs))}}};"
    else:
        algorithm = algorithm_constant(resolved.algorithm, direction)
        yield f"const cudnnMathType_t MATH_TYPE = {constant(resolved.math)};"
        yield f"const {_ALGORITHM_TYPES[direction]} ALGORITHM = {algorithm};"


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
    operation, precision = reproducer.case.operation, reproducer.case.precision
    exponent = round(-log2(operation.terms * _MEAN_SQUARE**2) / 4)
    typical = sqrt(operation.terms) * _MEAN_SQUARE * 4.0**exponent
    alpha = 1.0
    if precision.storage is DataType.INT8:
        quantised = quantisation(operation)
        alpha, exponent, typical = quantised.scale, 0, 1.0
        yield f"const int LARGEST_INT8 = {quantised.largest}; // of the random operands"
    affordable = max(_FEWEST_CHECKED, _CHECKED_PRODUCTS // operation.terms)
    elements = min(_MOST_CHECKED, affordable, prod(operation.result_shape))
    bounds = error_bounds(operation, precision, reproducer.resolved, elements)
    yield f"const int EXPONENT = {exponent}; // Random floats are 1 to 2 times 2^EXPONENT in size."
    yield f"const float ALPHA = {alpha!r};"
    yield "// What rounding can explain, as a fraction of a typical output."
    yield f"const double TYPICAL_OUTPUT = {typical:.3g};"
    yield f"const double RMS_BOUND = {bounds.rms:.3g}, MAX_BOUND = {bounds.max:.3g};"
    yield f"const size_t CHECKED_ELEMENTS = {elements};"


def recorded_case(summary: Summary, record: CaseRecord, case: Case) -> Reproducer:
    """Returns what a reproducer needs of a row, given the case that the row stands for."""
    if reason := refusal(case):
        raise InputError(f"{printable(record.id)} has no call to repeat: {reason}.")
    resolved = record.resolved or Resolved(case.algorithm, case.precision.math)
    if case.api is Api.GRAPH:
        kind, chosen = "engine", engine_of(resolved.algorithm) is not None
    else:
        kind, chosen = "algorithm", resolved.algorithm in LEGACY_ALGORITHMS[case.direction]
    if not chosen:
        raise InputError(
            f"cuDNN chose no {kind} for {printable(record.id)}, which is {record.status.value}. "
            f"Give a case with a named {kind}."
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
    if record.resolved and record.resolved.notes:
        yield f"  numerical notes: {', '.join(record.resolved.notes)}"
    for figure in _FIGURES:
        if (value := record.mean(figure)) is not None:
            yield f"  {figure.value}: {value:.0f}"
    yield from (f"  kernel: {name}" for name in dict.fromkeys(record.kernels or ()))
