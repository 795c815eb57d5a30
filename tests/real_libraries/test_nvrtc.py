"""The real NVRTC compiles the kernels for Xavier, Orin, Hopper and Thor."""

import pytest

from bench.errors import MachineError
from bench.gpu.kernels import SOURCES
from tests.child import on_real_libraries
from tests.real_libraries import on_nvrtc, ptx
from tests.real_libraries.sources import source_of, with_fault

ARCHITECTURES = ("sm_72", "sm_87", "sm_90", "sm_110")
FRESH_LOAD = r"\bld\.(volatile|relaxed\.sys|acquire\.sys)"
ELF_MACHINE_CUDA = 190


@pytest.fixture(scope="module")
def compiled():
    polling = "while (flags[0] == 0) {"
    faults = {
        "not volatile": ("volatile unsigned int *flags", "unsigned int *flags"),
        "read once": (polling, "for (const unsigned int open = flags[0]; open == 0;) {"),
        "misspelt": (polling, "while (flag[0] == 0) {"),
    }
    jobs = {(name, kind): (source_of(name), kind) for name in SOURCES for kind in ("CUBIN", "PTX")}
    jobs |= {name: (with_fault("timing.cu", *fault), "PTX") for name, fault in faults.items()}
    return on_real_libraries(on_nvrtc.compile_all, ARCHITECTURES, jobs)


@pytest.fixture(params=ARCHITECTURES)
def code(request, compiled):
    """Looks up a job's result for one architecture."""
    if not any(architecture == request.param for _, architecture in compiled):
        pytest.skip(f"this NVRTC does not know {request.param}")
    return lambda job: compiled[job, request.param]


def kernels_in(code):
    assert isinstance(code, bytes), code
    return ptx.entries(code.decode())


def test_every_nvrtc_knows_orin(compiled):
    assert "sm_87" in {architecture for _, architecture in compiled}


def test_every_kernel_becomes_machine_code(code):
    for source, names in SOURCES.items():
        cubin = code((source, "CUBIN"))
        assert isinstance(cubin, bytes), cubin
        assert cubin[:4] == b"\x7fELF"
        assert int.from_bytes(cubin[18:20], "little") == ELF_MACHINE_CUDA
        assert [name for name in names if f".text.{name}\0".encode() not in cubin] == []


def test_every_kernel_takes_the_two_words_that_it_is_launched_with(code):
    for source, names in SOURCES.items():
        parameters = {name: types for name, (types, _) in kernels_in(code((source, "PTX"))).items()}
        assert parameters == {name: ["u64", "u64"] for name in names}


def test_the_gate_reads_its_flag_and_the_timer_afresh_inside_its_loop(code):
    _, gate = kernels_in(code(("timing.cu", "PTX")))["bench_gate"]
    assert ptx.in_a_loop(gate, FRESH_LOAD)
    assert ptx.in_a_loop(gate, "%globaltimer")


def test_the_watcher_reads_the_timer_in_its_loop_and_touches_no_memory_there(code):
    _, watcher = kernels_in(code(("timing.cu", "PTX")))["bench_watcher"]
    assert ptx.in_a_loop(watcher, "%globaltimer")
    assert not ptx.in_a_loop(watcher, r"\b(ld|st)\.")


def test_the_empty_kernel_only_returns(code):
    _, empty = kernels_in(code(("timing.cu", "PTX")))["bench_empty"]
    assert [line for line in empty if not line.startswith(".")] == ["ret;"]


def test_steps_store_and_the_flush_loads_sixteen_bytes_at_a_time(code):
    wide = r"\.global\.(v2\.[ub]64|v4\.[ub]32)"
    for name, (_, lines) in kernels_in(code(("steps.cu", "PTX"))).items():
        access = r"\bld" if name == "bench_flush" else r"\bst"
        assert ptx.in_a_loop(lines, access + wide), name


def test_the_copy_reads_past_l1_sixteen_bytes_at_a_time(code):
    _, copy = kernels_in(code(("steps.cu", "PTX")))["bench_copy"]
    assert ptx.in_a_loop(copy, r"\bld\.global\.cg\.v4\.u32")


def test_a_gate_that_could_miss_its_release_is_found(code):
    for fault in ("not volatile", "read once"):
        _, gate = kernels_in(code(fault))["bench_gate"]
        assert not ptx.in_a_loop(gate, FRESH_LOAD), fault


def test_a_compile_error_carries_nvrtcs_log(code):
    error = code("misspelt")
    assert isinstance(error, MachineError)
    assert '"flag" is undefined' in str(error)
