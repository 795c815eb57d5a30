"""The C compiler holds the declarations of the backend API against the real headers."""

from bench.gpu import backend_api as api
from bench.gpu.cudnn_api import ctypes_type
from bench.model.devices import FIRST_WITH_DEVICE_PROFILES
from tests.real_libraries.compiler import macro, untrue
from tests.real_libraries.test_headers import passing_claim, prototype_claim

C_TYPES = {
    "HANDLE": "cudnnHandle_t",
    "DATA_TYPE": "cudnnDataType_t",
    "BOOLEAN": "_Bool",
    "INT64": "int64_t",
    "FLOAT": "float",
    "VOID_PTR": "void *",
    "CONVOLUTION_MODE": "cudnnConvolutionMode_t",
    "HEUR_MODE": "cudnnBackendHeurMode_t",
    "KNOB_TYPE": "cudnnBackendKnobType_t",
    "NUMERICAL_NOTE": "cudnnBackendNumericalNote_t",
    "POINTWISE_MODE": "cudnnPointwiseMode_t",
    "BACKEND_DESCRIPTOR": "cudnnBackendDescriptor_t",
    "CHAR": "char",
}


def test_every_prototype_is_the_headers_and_is_passed_as_c_does():
    claims = [prototype_claim(name, *types) for name, types in api.PROTOTYPES.items()]
    c_types = sorted({each for types in api.PROTOTYPES.values() for each in types})
    claims += [passing_claim(f"({each})0", ctypes_type(each)) for each in c_types]
    assert untrue(claims, "cudnn.h") == []


def test_every_element_has_the_size_of_its_c_type():
    claims = [
        passing_claim(f"({C_TYPES[each.name]})0", each.ctype).partition(" && ")[0]
        for each in api.ElementType
    ]
    assert untrue(claims, "cudnn.h") == []


def test_every_number_is_the_headers():
    numbers = {
        **{f"BACKEND_{each.name}_DESCRIPTOR": each for each in api.DescriptorType},
        **{f"TYPE_{each.name}": each for each in api.ElementType},
        **{f"ATTR_{each.name}": each for each in api.Attribute},
        **{f"HEUR_MODE_{each.name}": each for each in api.HeuristicMode},
        **{f"POINTWISE_{each.name}": each for each in api.PointwiseMode},
    }
    release = macro("cudnn.h", "CUDNN_MAJOR"), macro("cudnn.h", "CUDNN_MINOR")
    if release < FIRST_WITH_DEVICE_PROFILES:
        numbers = {name: value for name, value in numbers.items() if "DEVICEPROP" not in name}
    claims = [f"CUDNN_{name} == {int(value)}" for name, value in numbers.items()]
    assert untrue(claims, "cudnn.h") == []


def test_every_note_that_the_header_has_is_named():
    beyond = [f"{n} >= CUDNN_NUMERICAL_NOTE_TYPE_COUNT" for n in range(len(api.NUMERICAL_NOTES))]
    present = api.NUMERICAL_NOTES[: len(untrue(beyond, "cudnn.h"))]
    claims = [f"CUDNN_NUMERICAL_NOTE_{name} == {number}" for number, name in enumerate(present)]
    assert len(claims) >= 9
    assert untrue(claims, "cudnn.h") == []
