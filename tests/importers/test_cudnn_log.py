import gzip
import re
import tracemalloc

import pytest

from bench.errors import InputError
from bench.importers.cudnn_log import read_log
from bench.model.geometry import Geometry
from tests.importers.imported import Imported, imported
from tests.importers.logs import FORWARD, in_plan, legacy, legacy_fields, operation, record
from tests.shared import SHARED, needs_shared

MIXED = legacy() * 3 + legacy(data="HALF", last=True, algo="IMPLICIT_GEMM") * 2
FINALISED = record("cudnnBackendFinalize", {"descriptor": operation()})


def settings(result):
    return [
        (case.precision.name, case.layout.value, case.algorithm, case.count)
        for case in result.cases
    ]


def test_each_layer_keeps_the_precision_layout_and_algorithm_that_it_was_called_with(tmp_path):
    assert settings(imported(tmp_path, MIXED)) == [
        ("tf32", "NCHW", "GEMM", 3),
        ("fp16:fp32:DEFAULT", "NHWC", "IMPLICIT_GEMM", 2),
    ]


def test_the_convolutions_strides_are_not_taken_for_a_tensors(tmp_path):
    call = legacy(w=(4, 4, 3, 1), strideA=[2, 1], padA=[0, 3], dilationA=[2, 1], groupCount=2)
    assert imported(tmp_path, call).counts == {
        Geometry((1, 8, 9, 9), 4, (3, 1), (2, 1), (0, 3), (2, 1), 2): 1
    }


@pytest.mark.parametrize(("x", "w"), [((1, 1, 9, 9), (4, 1, 3, 3)), ((2, 8, 1, 1), (4, 8, 1, 1))])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_the_layout_is_found_even_where_the_inputs_strides_fit_both(tmp_path, x, w, layout):
    [case] = imported(tmp_path, legacy(x=x, w=w, last=layout == "NHWC")).cases
    assert case.layout.value == layout


def test_int8_and_the_fused_call_are_kept(tmp_path):
    fields = legacy_fields(data="INT8", last=True, dataType="CUDNN_DATA_INT32 (4)")
    fields |= {
        "alpha1": "1.0",
        "alpha2": "0.5",
        "activationDesc": {"mode": "CUDNN_ACTIVATION_RELU"},
    }
    result = imported(tmp_path, record("cudnnConvolutionBiasActivationForward", fields))
    [case] = result.cases
    assert (case.precision.storage.value, case.fused) == ("int8", True)
    assert "adds a side input" in result.remarks


def test_a_1d_layer_keeps_the_embedding_that_the_application_gave_it(tmp_path):
    shapes = (((1, 8, 1, 50), (4, 8, 1, 5)), ((1, 8, 50, 1), (4, 8, 5, 1)))
    log = "".join(legacy(x=x, w=w) for x, w in shapes)
    log += legacy(x=(1, 8, 1, 50), w=(4, 8, 3, 3), padA=[1, 1])
    cases = imported(tmp_path, log).cases
    assert [(case.geometry.input, case.embedding.value) for case in cases] == [
        ((1, 8, 50), "1xL"),
        ((1, 8, 50), "Lx1"),
        ((1, 8, 1, 50), "1xL"),
    ]


def test_the_limit_has_room_for_the_workspace_that_the_application_gave(tmp_path):
    fields = legacy_fields() | {"workSpaceSizeInBytes": (300 << 20) + 1}
    [case] = imported(tmp_path, record("cudnnConvolutionForward", fields)).cases
    assert case.workspace == 301 << 20


def test_queries_errors_and_inner_records_add_nothing_to_a_count(tmp_path):
    log = (
        record("cudnnGetConvolutionForwardWorkspaceSize", legacy_fields())
        + record("cudnnBackendSetAttribute", {"descriptor": operation()})
        + legacy()
        + in_plan("cudnnBackendExecuteInternal", x=(), w=())
        + "E! CuDNN (v8907) function cudnnConvolutionForward() called:\ne!     Error: BAD_PARAM\n"
        + record("cudnnConvolutionForward", {"status": "CUDNN_STATUS_BAD_PARAM (3)"})
    )
    result = imported(tmp_path, log)
    assert (settings(result), result.remarks) == ([("tf32", "NCHW", "GEMM", 1)], "")


@pytest.mark.parametrize(
    "logged", [["Execute"], ["ExecuteInternal"], ["Execute", "ExecuteInternal"]], ids="+".join
)
def test_a_backend_execution_counts_once_however_often_it_is_logged(tmp_path, logged):
    execution = "".join(in_plan(f"cudnnBackend{name}") for name in logged)
    result = imported(tmp_path, FINALISED + in_plan("cudnnBackendFinalize") * 5 + execution * 3)
    [case] = result.layers
    assert (case.count, case.geometry.groups, case.precision.name) == (3, 2, "fp16")
    assert case.layout.value == "NHWC"
    assert [(each.api, each.algorithm) for each in result.cases] == [
        ("graph", "heuristic"),
        ("graph", "find"),
    ]
    assert "shows no run" not in result.remarks


def test_a_layer_that_was_only_described_is_kept_with_a_note(tmp_path):
    result = imported(tmp_path, FINALISED + in_plan("cudnnBackendFinalize"))
    assert list(result.counts.values()) == [1]
    assert "shows no run" in result.remarks


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (legacy(dataType="CUDNN_DATA_INT32 (4)") * 2, "(2 times): bench has no precision"),
        (legacy(data="DOUBLE"), "no precision for 'CUDNN_DATA_DOUBLE'"),
        (legacy(w=(4, 3, 3, 3)), "8 channels, but its filter takes 3"),
        (legacy(x=(0, 8, 9, 9)), "outside 1 to"),
        (legacy()[:600], "may be cut short"),
    ],
    ids=lambda text: text[-12:].strip(),
)
def test_what_cannot_be_run_is_listed_with_its_reason(tmp_path, log, reason):
    result = imported(tmp_path, legacy() + log)
    assert list(result.counts.values()) == [1]
    assert reason in result.remarks
    assert reason in result.text


@pytest.mark.parametrize(
    "saved",
    [
        lambda log: log.replace("\n", "\r\n").encode("utf-16"),
        lambda log: gzip.compress(log.encode()),
        lambda log: b"loading weights \xff\n" * 9000 + log.encode(),
        lambda log: log.replace("\n", "\n12:00:01 app[7]: "),
        lambda log: log.replace("i!     algo", "frame 3 done\ni!     algo"),
        lambda log: re.sub(r"i! +", "i! ", log),
        lambda log: re.sub(r"(?i)i! +", "[W 12:00:01.5 cudnn.cc:7] ", log),
        lambda log: re.sub(r"\s+", " ", log),
    ],
    ids=[
        *("windows", "gzip", "after other output", "time stamps", "among other output"),
        *("no indentation", "another logger", "one line"),
    ],
)
def test_a_log_reads_the_same_however_it_was_collected(tmp_path, saved):
    assert imported(tmp_path, saved(MIXED)).text == imported(tmp_path, MIXED).text


@pytest.mark.parametrize("size", [1, 7, 500])
def test_no_record_is_lost_at_the_edge_of_a_chunk(size):
    chunks = (MIXED[start : start + size] for start in range(0, len(MIXED), size))
    assert read_log(chunks) == read_log([MIXED])


def test_memory_does_not_grow_with_the_log():
    tracemalloc.start()
    inventory = read_log(MIXED * 10 for _ in range(100))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert inventory.counts.total() == 5000
    assert peak_bytes < len(MIXED) * 1000 / 5
    assert "multiple of 1,000" in "".join(inventory.notes)


def test_a_log_with_no_convolution_says_how_to_record_one(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no convolution.*CUDNN_LOGDEST_DBG"):
        imported(tmp_path, record("cudnnCreate", {}))


def test_uneven_padding_joins_the_input(tmp_path):
    result = imported(tmp_path, in_plan("cudnnBackendExecute", upper=(0, 1)))
    assert [(each.input, each.pad) for each in result.counts] == [((1, 8, 10, 9), (0, 1))]
    assert "uneven padding (1x1 before, 0x1 after)" in result.remarks


@pytest.mark.parametrize(
    ("direction", "function", "algorithm", "renamed"),
    [
        ("backward_data", "Data", "BWD_DATA_ALGO_1", "xDesc"),
        ("backward_filter", "Filter", "BWD_FILTER_ALGO_3", "wDesc"),
    ],
)
def test_backward_calls_keep_their_direction_in_both_apis(
    tmp_path, direction, function, algorithm, renamed
):
    fields = legacy_fields() | {"algo": f"CUDNN_CONVOLUTION_{algorithm} (1)"}
    kind = FORWARD.replace("FORWARD", direction.upper())
    log = record(f"cudnnConvolutionBackward{function}", fields)
    log += in_plan("cudnnBackendExecute", kind=kind)
    log = log.replace(renamed, f"d{renamed}").replace("yDesc", "dyDesc")
    called, executed = imported(tmp_path, log).layers
    assert (called.direction, called.api, called.algorithm) == (direction, "legacy", algorithm[-6:])
    assert (executed.direction, executed.api) == (direction, "graph")
    assert called.geometry.input == executed.geometry.input == (1, 8, 9, 9)


def inner(tf32, math="DEFAULT"):
    fields = {"enable_tf32": tf32, "operation": "CONV_FORWARD"}
    fields |= legacy_fields(mathType=f"CUDNN_{math}_MATH (0)")
    return record("cudnnBackendExecuteInternal", fields)


@pytest.mark.parametrize(
    ("log", "precision"),
    [(inner("true"), "tf32"), (inner("false"), "fp32"), (inner("true", "FMA"), "fp32")],
    ids=["on", "off", "fma"],
)
def test_an_inner_record_tells_tf32_from_fp32(tmp_path, log, precision):
    [case] = imported(tmp_path, log * 2).layers
    assert (case.precision.name, case.count) == (precision, 2)


def test_the_inner_records_of_a_legacy_search_are_no_layers(tmp_path):
    result = imported(tmp_path, inner("true") * 8 + legacy() + inner("true"))
    assert settings(result) == [("tf32", "NCHW", "GEMM", 1)]


def test_a_record_that_is_cut_anywhere_gives_its_layer_or_none():
    whole = legacy(w=(4, 4, 3, 3), strideA=[2, 1], dilationA=[1, 2], groupCount=2)
    [expected] = read_log([whole]).counts
    shaped = whole.index(";", whole.index("val=[1,2]")) + 1
    for end in range(whole.index("xDesc") + 30, len(whole)):
        found = [each.geometry for each in read_log([whole[:end]]).counts]
        assert found == ([expected.geometry] if end >= shaped else [])


@needs_shared
@pytest.mark.parametrize("version", ["8.4.1", "8.9.7", "9.29.0"])
def test_logs_that_cudnn_wrote(version):
    layer = Geometry((1, 64, 56, 56), 128, (3, 3), (2, 2), (1, 1), (1, 1), 2)
    calls = Imported(SHARED / "cudnn-logs" / f"{version}_legacy.log")
    assert [(case.geometry, case.fused) for case in calls.cases] == [
        (layer, fused) for fused in (False, True, False)
    ]
    assert settings(calls)[2] == ("fp16:fp32:DEFAULT", "NHWC", "IMPLICIT_PRECOMP_GEMM", 1)
    backend = Imported(SHARED / "cudnn-logs" / f"{version}_backend.log")
    assert backend.counts == {layer: 1}
    assert settings(backend)[0][:2] == ("fp16", "NHWC")
