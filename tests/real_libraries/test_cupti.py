"""CUPTI's declarations against its headers, and the parser against the real library."""

import ctypes
import re
import sys
from pathlib import Path

import pytest

from bench.board.variables import NVTX_VARIABLE
from bench.gpu import cupti_api as api
from bench.gpu.cupti import CALLBACK_DOMAINS, LAYOUTS, ActivityKind
from bench.model.timeline import CopyDirection, OpKind
from bench.resources import kernel_source
from bench.worker import tracing
from tests.child import on_real_libraries
from tests.real_libraries import on_cupti
from tests.real_libraries.compiler import macro, preprocessed, shared_library, untrue
from tests.real_libraries.test_headers import passing_claim, prototype_claim
from tests.simulator.build import include_dirs

HEADER = "cupti_activity.h"
# Each kind's structure, and the version of it that CUDA 11.4 writes.
STRUCTURES = {
    ActivityKind.MEMCPY: ("Memcpy", 4),
    ActivityKind.MEMSET: ("Memset", 3),
    ActivityKind.DRIVER: ("API", 0),
    ActivityKind.RUNTIME: ("API", 0),
    ActivityKind.CONCURRENT_KERNEL: ("Kernel", 6),
    ActivityKind.OVERHEAD: ("Overhead", 0),
    ActivityKind.EXTERNAL_CORRELATION: ("ExternalCorrelation", 0),
}
OVERHEAD_NAMES = {
    "Buffer Flush": "CUPTI_BUFFER_FLUSH",
    "Instrumentation": "CUPTI_INSTRUMENTATION",
    "Resource": "CUPTI_RESOURCE",
}

WRITER = r"""
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#define KIND(name) .kind = CUPTI_ACTIVITY_KIND_##name
#define AT(from, to) .start = 1700000000000000000 + from, .end = 1700000000000000000 + to
#define PUT(Type, ...) *(Type *)at = (Type){__VA_ARGS__}, at += sizeof(Type)
#define LINK(step, id) \
    PUT(ExternalCorrelation, KIND(EXTERNAL_CORRELATION), .externalId = step, .correlationId = id)
#define CALL(kind, cbid_, id, ...) \
    PUT(API, KIND(kind), .cbid = CUPTI_##kind##_TRACE_CBID_##cbid_, .processId = 5, \
        .threadId = 0xf0000001, .correlationId = id, __VA_ARGS__)
#define ON_GPU(id) .deviceId = 1, .contextId = 9, .streamId = 7, .correlationId = id
int fill(char *buffer) {
    char *at = buffer;
    LINK(1, 10), CALL(RUNTIME, cudaLaunchKernel_v7000, 10, AT(10, 20));
    PUT(Kernel, KIND(CONCURRENT_KERNEL), ON_GPU(10), AT(30, 90), .name = "opening");
    LINK(2, 11), CALL(RUNTIME, cudaLaunchKernel_v7000, 11, AT(110, 120));
    PUT(Kernel, KIND(CONCURRENT_KERNEL), ON_GPU(11), AT(130, 190), .name = "_Z4gemmPf");
    PUT(CUpti_ActivityName, KIND(NAME));
    LINK(2, 12), CALL(DRIVER, cuMemsetD8Async, 12, AT(125, 140));
    PUT(Memset, KIND(MEMSET), ON_GPU(12), AT(200, 210), .bytes = 5000000000, .value = 3);
    PUT(Overhead, KIND(OVERHEAD), .overheadKind = CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH,
        .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD, .objectId.pt = {5, 0xf0000001}, AT(141, 149));
    LINK(3, 13), CALL(DRIVER, cuMemcpyDtoHAsync_v2, 13, AT(160, 170));
    PUT(Memcpy, KIND(MEMCPY), ON_GPU(13), AT(220, 230), .bytes = 64,
        .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    LINK(3, 14), CALL(DRIVER, cuLaunchKernel, 14, AT(175, 180));
    PUT(Kernel, KIND(CONCURRENT_KERNEL), ON_GPU(14), .name = "untimed");
    return at - buffer;
}
"""
NVTX_TOOL = r"""
#include <stddef.h>
#include <string.h>
char seen[200];
static int push(const char *name) { return strcat(strcat(seen, name), "("), 1; }
static int pop(void) { return strcat(seen, ")"), -1; }
struct callbacks { size_t size; int (*table)(int module, void ****table, unsigned *size); };
int InitializeInjectionNvtx2(const struct callbacks *(*export_table)(unsigned)) {
    enum { CALLBACKS = 1, CORE = 1, RANGE_PUSH_A = 9, RANGE_POP = 11 };
    void ***table;
    unsigned size;
    export_table(CALLBACKS)->table(CORE, &table, &size);
    *table[RANGE_PUSH_A] = push;
    *table[RANGE_POP] = pop;
    return 1;
}
"""


@pytest.fixture(scope="module")
def header_text():
    return preprocessed(HEADER)


def versions(header_text, kind):
    """Every structure that a supported CUPTI may write for the kind, oldest first."""
    stem, oldest = STRUCTURES[kind]
    numbers = re.findall(rf"\}}\s*CUpti_Activity{stem}(\d*)\s*;", header_text)
    found = sorted((number for number in numbers if int(number or 0) >= oldest), key=_numeric)
    assert found
    return [f"CUpti_Activity{stem}{number}" for number in found]


def _numeric(number):
    return int(number or 0)


def layout_claims(c_type, layout):
    claims = [f"offsetof({c_type}, kind) == 0 && sizeof({c_type}) >= {layout.itemsize}"]
    for name, (dtype, offset) in layout.fields.items():
        member = "objectId.pt.threadId" if "Overhead" in c_type and name == "threadId" else name
        claims.append(f"offsetof({c_type}, {member}) == {offset}")
        claims.append(f"sizeof((({c_type} *)0)->{member}) == {dtype.itemsize}")
    return claims


def test_every_version_of_every_record_has_its_fields_where_they_are_read(header_text):
    claims = [
        claim
        for kind, layout in LAYOUTS.items()
        for c_type in versions(header_text, kind)
        for claim in layout_claims(c_type, layout)
    ]
    assert untrue(claims, HEADER) == []


def test_a_layout_of_another_record_is_found_out(header_text):
    kernel = versions(header_text, ActivityKind.CONCURRENT_KERNEL)[-1]
    shared = LAYOUTS[ActivityKind.MEMSET][["start", "streamId", "correlationId"]]
    assert len(untrue(layout_claims(kernel, shared), HEADER)) == 2


def test_every_prototype_and_constant_is_the_headers(header_text):
    c_types = sorted({each for types in api.PROTOTYPES.values() for each in types})
    overheads = {
        "CUPTI_ACTIVITY_OVERHEAD_" + OVERHEAD_NAMES.get(name, name.upper().replace(" ", "_")): kind
        for kind, name in tracing.OVERHEADS.items()
    }
    directions = {value: key for key, value in tracing.DIRECTIONS.items()}
    values = {
        **{f"CUPTI_ERROR_{each.name}": each.value for each in api.CuptiResult},
        **{f"CUPTI_ACTIVITY_KIND_{each.name}": each.value for each in ActivityKind},
        **{f"CUPTI_CB_DOMAIN_{key.name}_API": value for key, value in CALLBACK_DOMAINS.items()},
        **{name: kind for name, kind in overheads.items() if kind < 4 << 16 or name in header_text},
        "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED": api.FLUSH_FORCED,
        "CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0": api.EXTERNAL_CUSTOM0,
        "CUPTI_ACTIVITY_MEMCPY_KIND_HTOD": directions[CopyDirection.TO_DEVICE],
        "CUPTI_ACTIVITY_MEMCPY_KIND_DTOH": directions[CopyDirection.TO_HOST],
        "CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE": tracing.PAGEABLE,
        "CUPTI_ACTIVITY_OBJECT_THREAD": tracing.ON_A_THREAD,
    }
    prototypes = dict(api.PROTOTYPES)
    version = prototype_claim("cuptiGetVersion", "CUptiResult", *prototypes.pop("cuptiGetVersion"))
    claims = [
        *(prototype_claim(name, "CUptiResult", *types) for name, types in prototypes.items()),
        *(passing_claim(f"({each})0", api.ctypes_type(each)) for each in c_types),
        *(f"{name} == {value}" for name, value in values.items()),
        passing_claim("(CUptiResult)0", ctypes.c_int),
    ]
    assert untrue(claims, HEADER) + untrue([version], "cupti_version.h") == []


def test_the_buffer_callbacks_have_the_types_that_cupti_calls(tmp_path):
    both = tmp_path / "both.h"
    both.write_text(f'#include <{HEADER}>\n#include "{kernel_source("trace_buffers.c")}"\n')
    same = "__builtin_types_compatible_p({}, {})".format
    completed = "void (*)({}, uint32_t, uint8_t *, size_t, size_t)".format
    claims = [
        same("__typeof__(&bench_buffer_requested)", "CUpti_BuffersCallbackRequestFunc"),
        same("__typeof__(&bench_buffer_completed)", completed("void *")),
        same("CUpti_BuffersCallbackCompleteFunc", completed("CUcontext")),
        "__alignof__(buffers) % ACTIVITY_RECORD_ALIGNMENT == 0",
    ]
    assert untrue(claims, both) == []


def test_the_real_library_walks_a_buffer_of_its_own_structures(header_text, tmp_path):
    names = [
        f"#define {STRUCTURES[kind][0]} {versions(header_text, kind)[-1]}" for kind in ActivityKind
    ]
    source = WRITER.replace("#define KIND", "\n".join([*names, "#define KIND"]))
    writer = shared_library(source, tmp_path / "writer.so")
    # The second stamp is too early, as if the two clocks disagreed.
    stamps_ns = [1700000000000000000 + each for each in (100, 122, 185)]
    # Records grow with each release, so the library must be the one that came with these headers.
    home = next(folder.parent for folder in include_dirs() if (folder / HEADER).is_file())
    major = macro("cuda.h", "CUDA_VERSION") // 1000
    answer = on_real_libraries(
        on_cupti.walk, major, writer, stamps_ns, LD_LIBRARY_PATH=f"{home}/lib:{home}/lib64"
    )
    if isinstance(answer, str):
        assert "status 999" in answer
        pytest.skip("this CUPTI does nothing without a driver; 13.0 and older do")
    timeline, dropped = answer

    def rows(table, *columns):
        values = (getattr(table, name).tolist() for name in ("start_ns", "end_ns", *columns))
        return sorted(zip(*values, (timeline.names[code] for code in table.name), strict=True))

    assert dropped == 1
    assert rows(timeline.ops, "kind", "device", "stream", "correlation", "size_bytes") == [
        (30, 90, OpKind.KERNEL, 1, 7, 11, -1, "_Z4gemmPf"),
        (100, 110, OpKind.MEMSET, 1, 7, 12, 5_000_000_000, "memset"),
        (120, 130, OpKind.MEMCPY, 1, 7, 13, 64, "memcpy"),
    ]
    assert rows(timeline.ops, "direction", "pageable")[2][2:4] == (CopyDirection.TO_HOST, 1)
    thread = 0xF0000001
    assert rows(timeline.calls, "thread", "correlation") == [
        (10, 20, thread, 11, "cudaLaunchKernel_v7000"),
        (25, 40, thread, 12, "cuMemsetD8Async"),
        (60, 70, thread, 13, "cuMemcpyDtoHAsync_v2"),
        (75, 80, thread, 14, "cuLaunchKernel"),
    ]
    assert rows(timeline.overheads, "thread") == [(41, 49, thread, "Buffer Flush")]
    assert rows(timeline.ranges, "thread") == [(0, 40, thread, "conv"), (40, 85, thread, "conv")]


def test_a_tool_behind_the_real_nvtx_sees_the_ranges(tmp_path):
    if not any(any(Path(entry).glob("nvidia/*/lib/libnv[tT][xo]*")) for entry in sys.path):
        pytest.skip("NVTX's wheel is not installed; scripts/test installs it on a PC")
    tool = str(shared_library(NVTX_TOOL, tmp_path / "tool.so"))
    variables = {NVTX_VARIABLE: "1", "NVTX_INJECTION64_PATH": tool}
    seen = on_real_libraries(on_cupti.mark_two_iterations, tool, **variables)
    assert seen.decode() == f"case µ({'delay()' * 4})"
