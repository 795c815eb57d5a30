"""The real cuDNN 8 and 9 rank and plan the product's graphs, and read its calls as meant."""

import itertools
import re
from types import SimpleNamespace

import pytest

from bench.check.bounds import error_bounds
from bench.gpu.failure import CaseError
from bench.gpu.planner import MOST_KNOBS, Planner, objection_to
from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC, Api, Engine, engine_of
from bench.model.case import Case, Step, StepKind
from bench.model.devices import FIRST_WITH_DEVICE_PROFILES
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.model.precision import PRESETS
from bench.model.summary import Resolved, Status
from tests.child import on_real_libraries
from tests.real_libraries import on_planner
from tests.real_libraries.on_planner import ADDRESSES, WORKSPACE
from tests.real_libraries.test_cudnn import LAYERS
from tests.simulator.device_profile import simulated_profile

PLAIN = Geometry((2, 32, 14, 18), 64, (3, 3), (1, 1), (1, 1), (1, 1))
FUSIONS = (StepKind.CONV_BIAS, StepKind.CONV_BIAS_RELU)


def graph_case(geometry=PLAIN, precision="tf32", layout=Layout.NCHW, step=StepKind.CONV, **axes):
    setting = (PRESETS[precision], layout, (Step(step),))
    return Case("layer", geometry, *setting, HEURISTIC, 0, api=Api.GRAPH, **axes)


@pytest.fixture(scope="module")
def release():
    found = on_real_libraries(on_planner.release)
    if (9,) <= found < FIRST_WITH_DEVICE_PROFILES:
        pytest.skip("cuDNN 9 plans without a GPU only from 9.8")
    return found


@pytest.fixture
def from_a_profile(release):
    if release < FIRST_WITH_DEVICE_PROFILES:
        pytest.skip("this cuDNN plans for no particular GPU")


@pytest.fixture
def cudnn_8(release):
    if release >= (9,):
        pytest.skip("it needs cuDNN 8")


def first_plans(cases, count=1):
    return on_real_libraries(on_planner.first_plans, cases, simulated_profile(), count)


def test_every_rank_layout_and_direction_gets_a_plan(release):
    cases = [
        graph_case(geometry, precision, layout, direction=direction)
        for geometry, precision, layout, direction in itertools.product(
            LAYERS, ["fp32", "fp16"], Layout, Direction
        )
    ]
    for each, outcome in zip(cases, first_plans(cases), strict=True):
        # A blank handle allows no launch size, so cuDNN 8 ranks these engines and builds none.
        if release < (9,) and each.direction is Direction.BACKWARD_FILTER:
            assert "Finalize of EXECUTION_PLAN: CUDNN_STATUS_NOT_SUPPORTED" in outcome, each.id
        else:
            assert not isinstance(outcome, str), each.id


@pytest.mark.usefixtures("release")
def test_both_fusions_get_a_plan():
    cases = [graph_case(precision=p, step=s) for p in ("fp32", "fp16") for s in FUSIONS]
    assert [each for each in first_plans(cases) if isinstance(each, str)] == []


@pytest.mark.usefixtures("from_a_profile")
def test_every_precision_gets_a_plan_plain_and_fused():
    steps = (StepKind.CONV, *FUSIONS)
    cases = [graph_case(PLAIN, name, Layout.NHWC, step) for name in PRESETS for step in steps]
    outcomes = dict(zip((each.id for each in cases), first_plans(cases), strict=True))
    assert {name: why for name, why in outcomes.items() if isinstance(why, str)} == {}


@pytest.mark.usefixtures("release")
def test_number_and_knobs_rebuild_the_very_plan_that_was_listed():
    cases = [graph_case(direction=each) for each in Direction]
    cases += [graph_case(PLAIN, "fp16-true", Layout.NHWC), graph_case(step=FUSIONS[1])]
    pairs = on_real_libraries(on_planner.listed_and_rebuilt, cases, simulated_profile())
    assert [engine.name for engine, listed, rebuilt in pairs if listed != rebuilt] == []
    assert 0 < max(len(engine.knobs) for engine, *_ in pairs) < MOST_KNOBS / 2


@pytest.mark.usefixtures("from_a_profile")
def test_precision_and_determinism_filter_the_ranking_and_keep_its_order():
    backward = {"direction": Direction.BACKWARD_FILTER}
    cases = [
        graph_case(**backward),
        graph_case(precision="fp32", **backward),
        graph_case(deterministic=True, **backward),
    ]
    everything, exact, repeatable = first_plans(cases, count=200)
    for kept, note in ((exact, "TENSOR_CORE"), (repeatable, "NONDETERMINISTIC")):
        assert kept == [each for each in everything if note not in each[1]]
        assert 0 < len(kept) < len(everything)
    assert len({name for name, *_ in everything}) == len(everything)


@pytest.mark.usefixtures("cudnn_8")
def test_an_engine_keeps_the_bounds_of_its_transform_where_cudnn_drops_the_note():
    line = Geometry((2, 32, 200), 64, (9,), (1,), (1,), (1,))
    tiled_ffts = [
        (4, {}),
        (13, {"step": StepKind.CONV_BIAS_RELU}),
        (5, {"direction": Direction.BACKWARD_DATA}),
    ]
    on_images = [(number, graph_case(PLAIN, **axes)) for number, axes in tiled_ffts]
    unnoted = [(number, graph_case(line, **axes)) for number, axes in tiled_ffts]
    unnoted.append((17, graph_case(direction=Direction.BACKWARD_FILTER)))
    notes = on_real_libraries(on_planner.notes_of_engines, on_images + unnoted, None)
    assert notes == [("FFT",)] * 3 + [()] * 4

    for (number, case), transform in zip(unnoted, ["FFT"] * 3 + ["WINOGRAD"], strict=True):
        math = case.precision.math
        engine, algorithm = (
            error_bounds(case.operation, case.precision, resolved, 1000)
            for resolved in (Resolved.of_engine(Engine(number), math), Resolved(transform, math))
        )
        assert engine == algorithm


@pytest.mark.usefixtures("cudnn_8")
@pytest.mark.parametrize("direction", Direction)
def test_only_a_filters_gradient_needs_the_training_libraries(direction):
    case = graph_case(next(iter(LAYERS)), direction=direction)
    trains = on_real_libraries(on_planner.trains_after, case, None)
    assert trains == (direction is Direction.BACKWARD_FILTER)


def test_an_engine_that_rounds_its_inputs_is_always_removed():
    assert objection_to(["TENSOR_CORE"], graph_case(precision="fp16")) is None
    assert "narrower" in objection_to(["TENSOR_CORE", "DOWN_CONVERT_INPUTS"], graph_case())


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("engine", [Engine(9999), Engine(0, ((2, 77),))], ids=str)
def test_an_engine_that_cudnn_refuses_is_unsupported_in_its_words(engine):
    arguments = (graph_case(), simulated_profile(), engine)
    status, reason = on_real_libraries(on_planner.refusal_of_engine, *arguments)
    assert status == "unsupported"
    assert re.match(rf"{engine.name} does not build: .*CUDNN_STATUS_", reason)


def test_a_cudnn_with_no_graph_api_refuses_the_case_and_names_the_other_api():
    cudnn = SimpleNamespace(version="8.0.0", has=lambda name: name != "cudnnBackendExecute")
    with pytest.raises(CaseError, match="has no cudnnBackendExecute; use api: legacy") as caught:
        Planner(cudnn, graph_case(), 1)
    assert caught.value.status is Status.UNSUPPORTED


@pytest.mark.usefixtures("from_a_profile")
def test_planning_from_a_profile_loads_no_driver_and_no_bindings():
    arguments = (graph_case(), simulated_profile())
    assert on_real_libraries(on_planner.cuda_loaded_by_planning, *arguments) == []


def test_a_profile_that_cannot_be_used_is_refused_with_the_reason(release):
    reason = on_real_libraries(on_planner.refusal_of_profile, graph_case(), {"deviceVer": 870})
    old = release < FIRST_WITH_DEVICE_PROFILES
    assert ("takes 9.8 or newer" if old else "DEVICEPROP") in reason


@pytest.mark.usefixtures("from_a_profile")
def test_a_device_profile_is_read_back_whole():
    profile = simulated_profile()
    read = on_real_libraries(on_planner.profile_read_back, profile)
    assert {key: profile[key] for key in read} == read
    assert read["deviceVer"] == 870


def test_the_log_confirms_every_argument_of_execute(release, tmp_path):
    cases = [graph_case(direction=each) for each in Direction] + [graph_case(step=FUSIONS[1])]
    log = tmp_path / "cudnn.log"
    logging = {"CUDNN_LOGINFO_DBG": "1", "CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": str(log)}
    outcomes = on_real_libraries(
        on_planner.execute_with_null_handle, cases, simulated_profile(), **logging
    )
    pattern = r"function cudnnBackendExecute\(\) called:\n((?:i!.*\n)*)"
    records = [each for each in re.findall(pattern, log.read_text()) if "variantPack" in each]
    for each, record, (engine, error, workspace) in zip(cases, records, outcomes, strict=True):
        handle, plan, pack = re.split(r"executionPlan: |variantPack: ", record)
        assert "cudnnHandle_t; val=NULL_PTR" in handle
        assert "CUDNN_STATUS_BAD_PARAM" in error
        assert f"engine_id: type=int; val={engine_of(engine).number};" in plan
        pointers = re.findall(r"Uid=(\d+): .*addr=(\w+);", pack)
        expected = {name: ADDRESSES[name] for name in "xwy"}
        if each.fused:
            expected |= {"z": ADDRESSES["y"], "b": ADDRESSES["bias"]}
        assert {chr(int(uid)): int(address, 16) for uid, address in pointers} == expected
        assert workspace == WORKSPACE  # cuDNN 8 does not log this one, so it is read back.
        assert release < (9,) or f"Workspace: location=dev; addr={WORKSPACE:#x};" in pack


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("direction", Direction)
def test_the_log_shows_each_tensor_in_its_place(direction, tmp_path):
    geometry = next(each for each in LAYERS if each.rank == 2)
    log = tmp_path / "cudnn.log"
    logging = {"CUDNN_LOGINFO_DBG": "1", "CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": str(log)}
    cases = [graph_case(geometry, "fp16", Layout.NHWC, direction=direction)]
    on_real_libraries(on_planner.first_plans, cases, simulated_profile(), 1, **logging)
    kind = f"OPERATION_CONVOLUTION_{direction.name}_DESCRIPTOR"
    finalised = re.findall(r"cudnnBackendFinalize\(\) called:\n((?:i!.*\n)*)", log.read_text())
    record = next(each for each in finalised if kind in each)
    layer = LAYERS[geometry]
    tensors = re.findall(r"d?([xwy])Desc: .*?dimA: .*?val=(\S+);.*?val=(\S+);", record, re.DOTALL)
    assert {name: (sizes, strides) for name, sizes, strides in tensors} == {
        "x": (layer["x"], layer[Layout.NHWC][0]),
        "w": (layer["w"], "[60,1,20,4]"),
        "y": (layer["y"], layer[Layout.NHWC][1]),
    }
    convolution = record[record.index("convDesc") :]
    names = {"lowerPadA": "pad", "upperPadA": "pad", "strideA": "stride", "dilationA": "dilation"}
    for logged, ours in names.items():
        assert re.search(rf"{logged}: .*?val=(\S+);", convolution)[1] == layer[ours]
