import pytest

from bench.board.board import open_board
from bench.board.taints import taints
from bench.model.axes import Layout
from bench.model.candidate import Algorithm
from bench.model.precision import DataType, MathType
from bench.model.summary import BoardReading, CaseRecord, Pass, PassRecord, Repeat
from tests.board import trees

WHEEL = "~/.local/lib/python3.10/site-packages/nvidia/cudnn/lib/libcudnn.so.9"


def case(*repeats, env=None):
    ones = dict.fromkeys(("kernel", "stride", "pad", "dilation"), (1,))
    return CaseRecord(
        id="case",
        layer="layer",
        input=(1, 1, 1),
        output=(1, 1, 3),
        filters=1,
        groups=1,
        precision="tf32",
        storage=DataType.FP32,
        accumulation=DataType.FP32,
        math=MathType.DEFAULT,
        layout=Layout.NCHW,
        sequence=("conv",),
        env=env or {},
        algorithm=Algorithm.GEMM,
        workspace="0",
        flops=6,
        tensor_bytes=20,
        repeats=list(repeats),
        **ones,
    )


def clocked(*clocks_mhz):
    return case(*(Repeat(passes={Pass.STREAM: PassRecord(gpu_mhz=mhz)}) for mhz in clocks_mhz))


def test_a_quiet_locked_board_has_no_taint(tmp_path):
    with open_board(None, trees.orin_nano(tmp_path, locked=True)) as board:
        environment = board.describe() | {"variables": [], "cudnn_path": "/usr/lib/libcudnn.so.9"}
        repeat = Repeat(board=board.reading_since(board.read()))
    assert taints(environment, [case(repeat), clocked(918, 915)]) == []


def test_what_is_unknown_taints_nothing():
    unknown = dict.fromkeys(("clocks_locked", "variables", "other_gpu_users", "cudnn_path"))
    assert taints(unknown, [case(Repeat(), Repeat(board=BoardReading())), clocked(None)]) == []


@pytest.mark.parametrize(
    ("environment", "next_step"),
    [
        ({"clocks_locked": False}, "sudo jetson_clocks"),
        ({"other_gpu_users": ["Xorg"]}, "systemctl isolate multi-user.target`."),
        ({"other_gpu_users": ["Xorg", "ollama"]}, "and stop the rest"),
        ({"other_gpu_users": ["ollama"]}, "Stop them"),
        ({"variables": ["CUDNN_LOGINFO_DBG=1"]}, "unset CUDNN_LOGINFO_DBG"),
        ({"variables": ["CUDNN_LOGLEVEL_DBG=3"]}, "unset CUDNN_LOGLEVEL_DBG"),
        ({"variables": ["CUDA_LAUNCH_BLOCKING=1"]}, "unset CUDA_LAUNCH_BLOCKING"),
        ({"variables": ["NVIDIA_TF32_OVERRIDE=0"]}, "unset NVIDIA_TF32_OVERRIDE"),
        ({"jetson": True, "cudnn_path": WHEEL}, "bench doctor"),
    ],
)
def test_each_taint_names_its_next_step(environment, next_step):
    (warning,) = taints(environment, [case()])
    assert next_step in warning


@pytest.mark.parametrize(
    "environment",
    [
        {"variables": ["CUDA_LAUNCH_BLOCKING=0", "CUDNN_LOGINFO_DBG=0", "CUDNN_LOGLEVEL_DBG=1"]},
        {"jetson": False, "cudnn_path": WHEEL},
    ],
)
def test_harmless_settings_are_no_taint(environment):
    assert taints(environment, [case()]) == []


def test_a_configs_own_variables_count_and_override_the_shells():
    (warning,) = taints({}, [case(), case(env={"CUDA_LAUNCH_BLOCKING": "1"})])
    assert "config's `env`" in warning
    shell = {"variables": ["CUDA_LAUNCH_BLOCKING=1"]}
    assert taints(shell, [case(env={"CUDA_LAUNCH_BLOCKING": "0"})]) == []


def test_throttling_and_overcurrent_are_summed_over_cases():
    hot = Repeat(board=BoardReading(throttling=["cpufreq-cpu0"], overcurrent_events=3))
    spiky = Repeat(board=BoardReading(throttling=[], overcurrent_events=1))
    throttling, overcurrent = taints({}, [case(hot, hot), case(spiky), case()])
    assert "1 case (cpufreq-cpu0)" in throttling
    assert "7 in 2 cases" in overcurrent


def test_a_moving_clock_shows_where_the_lock_cannot_be_read():
    (warning,) = taints({"clocks_locked": None}, [clocked(1400, 1900)])
    assert "--lock-gpu-clocks=1400,1400" in warning
    assert taints({}, [clocked(1400, *[1900] * 40)]) == []
