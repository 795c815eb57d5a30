"""The product's use of the installed cuda.bindings."""

import importlib
import operator

import pytest

from tests.child import on_real_libraries
from tests.real_libraries import on_bindings, usage
from tests.real_libraries.compiler import shared_library

# The drivers of JetPack 5.0, 6.0 and 7.0. Each meets bindings that are newer than itself.
OLDEST_DRIVER = {11: 11040, 12: 12020, 13: 13000}
# The product asks whether bindings and driver have this before it calls it.
OPTIONAL = {"cuFuncGetName"}


@pytest.fixture(scope="module")
def bindings():
    return importlib.import_module("cuda.bindings.driver")


def absent(module, names):
    missing = set()
    for name in names:
        try:
            operator.attrgetter(name)(module)
        except AttributeError:
            missing.add(name)
    return missing


def lacking_in_driver(version, names, folder):
    source = f"#define DRIVER_VERSION {version}\n{on_bindings.STAND_IN_DRIVER}"
    path = shared_library(source, folder / "libcuda.so.1")
    return on_real_libraries(on_bindings.not_reaching_the_driver, sorted(names), str(path))


def test_the_scan_sees_each_way_of_naming_something():
    assert usage.driver_names() >= {
        "cuMemAlloc",
        "cuMemFreeHost",
        "CUstream_flags.CU_STREAM_NON_BLOCKING",
        "CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED",
    }
    assert "nvrtcCompileProgram" in usage.nvrtc_names()


def test_every_driver_name_exists(bindings):
    assert absent(bindings, usage.driver_names() - OPTIONAL) == set()


def test_every_nvrtc_name_exists():
    assert absent(importlib.import_module("cuda.bindings.nvrtc"), usage.nvrtc_names()) == set()


def test_a_misspelt_name_is_found(bindings):
    misspelt = {"cuMemAllocate", "CUstream_flags.CU_STREAM_NONBLOCKING"}
    assert absent(bindings, {"cuMemAlloc", *misspelt}) == misspelt


def test_every_call_reaches_the_oldest_driver_of_the_same_major(bindings, tmp_path):
    names = {name for name in usage.driver_names() - OPTIONAL if name.startswith("cu")}
    names |= {"cuGraphInstantiateWithFlags"} & set(dir(bindings)) or {"cuGraphInstantiate"}
    assert lacking_in_driver(OLDEST_DRIVER[bindings.CUDA_VERSION // 1000], names, tmp_path) == set()


def test_a_call_that_is_too_new_for_the_driver_is_found(tmp_path):
    names = {"cuMemAlloc", "cuGraphDebugDotPrint"}
    assert lacking_in_driver(11020, names, tmp_path) == {"cuGraphDebugDotPrint"}


def test_a_kernels_handle_is_read_before_its_structure_is_freed(bindings):
    if not hasattr(bindings, "cuFuncGetName"):
        pytest.skip("the bindings for CUDA 11 cannot name a function")
    # Python's debug allocator overwrites what it frees.
    names = on_real_libraries(on_bindings.kernel_names, [0x1230, 0x4560], PYTHONMALLOC="debug")
    assert names == ["0x1230", "0x4560"]
