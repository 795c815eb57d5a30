"""The C compiler holds every declaration on the Python side against the real one."""

import ctypes

import pytest

from bench.gpu import cudnn, driver, graph, kernels, loop
from bench.gpu import cudnn_api as api
from bench.model.candidate import LEGACY_ALGORITHMS
from bench.model.operation import Direction
from bench.model.precision import DataType
from bench.resources import kernel_source
from tests.real_libraries.compiler import macro, untrue

# As __builtin_classify_type numbers them. They travel in different registers.
INTEGER, POINTER, REAL = 1, 5, 8
DATA_TYPES = {
    DataType.FP32: "FLOAT",
    DataType.FP16: "HALF",
    DataType.BF16: "BFLOAT16",
    DataType.INT8: "INT8",
    DataType.INT32: "INT32",
}
BROKEN_INSTALL = {
    8: ["RUNTIME_PREREQUISITE_MISSING", "VERSION_MISMATCH"],
    9: [
        "SUBLIBRARY_VERSION_MISMATCH",
        "SUBLIBRARY_LOADING_FAILED",
        "NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER",
        "NOT_SUPPORTED_INCOMPATIBLE_CUDART",
        "NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING",
        "NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE",
    ],
}
ALLOCATION_FAILED = {
    8: ["ALLOC_FAILED"],
    9: ["INTERNAL_ERROR_HOST_ALLOCATION_FAILED", "INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"],
}


@pytest.fixture(scope="module")
def major():
    return macro("cudnn.h", "CUDNN_MAJOR")


def prototype_claim(name, result, *parameters):
    ours = f"{result} ({', '.join(parameters) or 'void'})"
    return f"__builtin_types_compatible_p(__typeof__({name}), {ours})"


def passing_claim(expression, python_type):
    """That a C value has the size and the class of a ctypes type."""
    if issubclass(python_type, ctypes.Array):
        element = passing_claim(f"({expression})[0]", python_type._type_)
        return f"sizeof({expression}) == {ctypes.sizeof(python_type)} && {element}"
    if issubclass(python_type, ctypes.c_void_p | ctypes.c_char_p | ctypes._Pointer):
        kind = POINTER
    else:
        kind = REAL if python_type in (ctypes.c_float, ctypes.c_double) else INTEGER
    size = ctypes.sizeof(python_type)
    return f"sizeof({expression}) == {size} && __builtin_classify_type({expression}) == {kind}"


def layout_claims(structure, c_type):
    claims = [f"sizeof({c_type}) == {ctypes.sizeof(structure)}"]
    for name, python_type in structure._fields_:
        claims.append(f"offsetof({c_type}, {name}) == {getattr(structure, name).offset}")
        claims.append(passing_claim(f"(({c_type} *)0)->{name}", python_type))
    return claims


def status_claims(numbers, names):
    """That the numbers are exactly those of the named statuses."""
    return [
        f"{len(numbers)} == {len(names)}",
        *(" || ".join(f"CUDNN_STATUS_{name} == {each}" for each in numbers) for name in names),
    ]


def test_every_cudnn_prototype_is_the_headers(major):
    claims = [
        prototype_claim(name, *types)
        for name, types in api.PROTOTYPES.items()
        if major >= 9 or name not in api.ONLY_IN_CUDNN_9
    ]
    assert untrue(claims, "cudnn.h") == []


def test_ctypes_passes_every_type_as_c_does():
    c_types = {each for types in api.PROTOTYPES.values() for each in types} - {"void"}
    claims = [passing_claim(f"({each})0", api.ctypes_type(each)) for each in sorted(c_types)]
    assert untrue(claims, "cudnn.h") == []


def test_cudnn_enum_values_are_the_headers():
    values = {
        **{f"DATA_{DATA_TYPES[key]}": value for key, value in api.DATA_TYPES.items()},
        **{f"TENSOR_{key.name}": value for key, value in api.LAYOUTS.items()},
        "CROSS_CORRELATION": api.CROSS_CORRELATION,
        "ACTIVATION_RELU": api.ACTIVATION_RELU,
        "NOT_PROPAGATE_NAN": api.NOT_PROPAGATE_NAN,
        "ACTIVATION_IDENTITY": api.ACTIVATION_IDENTITY,
        "DETERMINISTIC": api.DETERMINISTIC,
    }
    for direction, word in zip(Direction, ("FWD", "BWD_DATA", "BWD_FILTER"), strict=True):
        for number, name in enumerate((*LEGACY_ALGORITHMS[direction], "COUNT")):
            values[f"CONVOLUTION_{word}_ALGO_{name.removeprefix('ALGO_')}"] = number
    for math, value in api.MATH_TYPES.items():
        stem, allow, rest = math.name.partition("_ALLOW")
        values[f"{stem}_MATH{allow}{rest}"] = value
    assert untrue([f"CUDNN_{name} == {value}" for name, value in values.items()], "cudnn.h") == []


def test_status_sets_are_the_headers(major):
    unsupported = cudnn.NOT_SUPPORTED[major]
    claims = [
        *status_claims(cudnn.BROKEN_INSTALL[major], BROKEN_INSTALL[major]),
        *status_claims(cudnn.ALLOCATION_FAILED[major], ALLOCATION_FAILED[major]),
    ]
    if major == 8:
        claims += status_claims(unsupported, ["ARCH_MISMATCH", "NOT_SUPPORTED"])
    else:
        claims.append(f"CUDNN_STATUS_NOT_SUPPORTED == {min(unsupported)}")
        claims.append(f"CUDNN_STATUS_INTERNAL_ERROR == {min(unsupported) + len(unsupported)}")
    assert untrue(claims, "cudnn.h") == []


@pytest.mark.parametrize("direction", ["Fwd", "BwdData", "BwdFilter"])
def test_algorithm_performance_is_laid_out_as_in_the_header(direction):
    claims = layout_claims(api.AlgorithmPerformance, f"cudnnConvolution{direction}AlgoPerf_t")
    assert untrue(claims, "cudnn.h") == []


def test_driver_constants_are_the_headers():
    claims = [
        f"(size_t)CU_LAUNCH_PARAM_END == {kernels.LAUNCH_PARAM_END}",
        f"(size_t)CU_LAUNCH_PARAM_BUFFER_POINTER == {kernels.LAUNCH_PARAM_BUFFER_POINTER}",
        f"(size_t)CU_LAUNCH_PARAM_BUFFER_SIZE == {kernels.LAUNCH_PARAM_BUFFER_SIZE}",
        f"CUDA_ERROR_OUT_OF_MEMORY == {driver._OUT_OF_MEMORY}",
        f"CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE == {graph._VERBOSE}",
    ]
    assert untrue(claims, "cuda.h") == []


def test_the_loops_structs_are_laid_out_as_in_its_source():
    claims = [
        *layout_claims(loop.NativeCall, "struct call"),
        *layout_claims(loop.NativeBlock, "struct block"),
        f"MAX_ARGUMENTS == {loop.MAX_ARGUMENTS}",
        prototype_claim("bench_run_block", "int", "struct block *"),
        prototype_claim("bench_busy_wait", "int", "word"),
    ]
    assert untrue(claims, kernel_source("launch_loop.c")) == []


def test_planted_mistakes_are_each_found():
    class NarrowMemory(ctypes.Structure):
        _fields_ = (*api.AlgorithmPerformance._fields_[:3], ("memory", ctypes.c_int))

    name = "cudnnSetFilterNdDescriptor"
    result, weights, data_type, layout, *rest = api.PROTOTYPES[name]
    size, *_, offset, width = layout_claims(NarrowMemory, "cudnnConvolutionFwdAlgoPerf_t")
    mistakes = [
        prototype_claim(name, result, weights, layout, data_type, *rest),
        passing_claim("(size_t)0", ctypes.c_int),
        passing_claim("(double)0", ctypes.c_size_t),
        passing_claim("(cudnnHandle_t)0", ctypes.c_int),
        *(size, offset, width),
        *status_claims({0, 1}, ["NOT_SUPPORTED"]),
        "CUDNN_DATA_HALF == 1",
    ]
    assert untrue(mistakes, "cudnn.h") == mistakes
