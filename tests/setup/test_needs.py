"""Which packages each command gets on each kind of machine."""

import gzip
import importlib.metadata
import subprocess

import pytest
from packaging.requirements import Requirement

from scripts.bootstrap import aarch64, needs
from scripts.bootstrap.machine import Driver, Machine
from scripts.bootstrap.needs import LIBRARY_WHEELS, Needs, Part

SWEEP = ["sweep", "orin"]


@pytest.fixture
def machine(tmp_path):
    def make(driver=None, files=None, system=()):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        made = Machine(tmp_path)
        made.driver = driver
        made.has_library = made.has_header = set(system).__contains__
        return made

    return make


def gpu(major, sm=87):
    return Driver(major, sm, simulated=False)


@pytest.mark.parametrize(("l4t", "major"), [(32, None), (35, 11), (36, 12), (38, 13), (39, 13)])
def test_l4t_gives_the_cuda_major_when_the_driver_does_not_load(machine, l4t, major):
    release = {"etc/nv_tegra_release": f"# R{l4t} (release), REVISION: 1.0\n"}
    assert machine(files=release).cuda_major == major


@pytest.mark.parametrize(
    ("driver", "major"), [(gpu(11), 11), (gpu(13), 13), (gpu(14), 13), (gpu(13, sm=70), 12)]
)
def test_driver_gives_the_newest_major_that_can_compile_for_its_gpu(machine, driver, major):
    assert machine(driver).cuda_major == major


@pytest.mark.parametrize(
    "sign",
    [
        {"etc/nv_tegra_release": "# R36 (release)"},
        {"proc/device-tree/compatible": "nvidia,p3701-0000\0nvidia,tegra234\0"},
        {"proc/sys/kernel/osrelease": "5.15.148-tegra\n"},
        {"dev/nvmap": ""},
    ],
)
def test_no_command_puts_a_library_wheel_on_a_jetson(machine, sign):
    board = machine(gpu(12), sign)
    for found in (
        needs.for_bench(SWEEP, board, None),
        needs.for_simulator(board, None),
        needs.for_tests(board, None),
    ):
        assert Part.BINDINGS in found.parts
        assert not found.parts & LIBRARY_WHEELS


@pytest.mark.parametrize(
    ("system", "wheels"),
    [
        ((), LIBRARY_WHEELS),
        (("libnvrtc.so.12",), {Part.CUDNN, Part.CUBLAS, Part.CUPTI}),
        (("libnvrtc.so.13", "libcublas.so.13", "libcudnn.so.9"), LIBRARY_WHEELS - {Part.CUDNN}),
        (("libnvrtc.so.12", "libcudnn.so.8", "libcupti.so.12"), {Part.CUBLAS}),
        (("libnvrtc.so.12", "libcudnn.so.8", "libcupti.so.12", "libcublas.so.12"), set()),
    ],
)
def test_a_pc_gets_only_the_libraries_that_it_lacks(machine, system, wheels):
    found = needs.for_bench(SWEEP, machine(gpu(12), system=system), None)
    assert found == Needs(frozenset({Part.BASE, Part.BINDINGS, Part.CUPY, *wheels}), 12)


@pytest.mark.parametrize("arguments", [SWEEP, ["doctor"], ["report", "run"], []])
def test_without_a_gpu_bench_gets_nothing_of_cuda(machine, arguments):
    assert needs.for_bench(arguments, machine(), None) == Needs()


@pytest.mark.parametrize("arguments", [[*SWEEP, "--dry-run"], ["report", "sweep"], ["--help"]])
def test_commands_that_use_no_gpu_get_nothing_of_cuda(machine, arguments):
    assert needs.for_bench(arguments, machine(gpu(12)), None) == Needs()


def test_onnx_is_installed_for_a_model_and_for_no_other_import(machine, tmp_path):
    model = b"\x08\x08\x12\x07pytorch"
    files = {"net.bin": model, "net.gz": gzip.compress(model), "shapes.onnx": b"n,c,h,w\n"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    wanted = [
        name
        for name in (*files, "absent.onnx")
        if Part.ONNX in needs.for_bench(["import", str(tmp_path / name)], machine(), None).parts
    ]
    assert wanted == ["net.bin", "net.gz"]


@pytest.mark.parametrize("command", [["sweep"], ["sweep", "--dry-run"], ["diagnose"]])
def test_a_model_as_config_adds_onnx_to_what_the_command_needs(machine, tmp_path, command):
    (tmp_path / "net.onnx").write_bytes(b"\x08\x08\x12\x07pytorch")
    plain, with_model = (
        needs.for_bench([*command, config], machine(gpu(12)), None)
        for config in ("orin", str(tmp_path / "net.onnx"))
    )
    assert Part.ONNX not in plain.parts
    assert with_model == Needs(plain.parts | {Part.ONNX}, plain.cuda_major)


def test_simulator_keeps_the_installed_major_and_skips_cupy_and_cublas(machine):
    parts = {Part.BASE, Part.BINDINGS, Part.NVRTC, Part.HEADERS, Part.CUDNN, Part.CUPTI}
    assert needs.for_simulator(machine(), 13) == Needs(frozenset(parts), 13)


@pytest.mark.parametrize(
    ("text", "flags", "planned"),
    [
        ("api: graph\n", [], True),
        ("api: [legacy, graph]\n", [], True),
        ("api:\n  - legacy\n  - graph\n", [], True),
        ('{"cases": [{"api":"graph"}]}', [], True),
        ("i! type=CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR\n", [], True),
        ("\0".join("api: graph\r\n"), [], True),
        ("layers: []\n", ["--set", "api=graph"], True),
        ("api: legacy  # or api: graph\n", [], False),
        ("api: graph\n", ["--dry-run"], False),
    ],
)
def test_the_simulator_gets_cublas_only_for_the_graph_api(machine, tmp_path, text, flags, planned):
    (tmp_path / "summary.json").write_text(text)
    plain = needs.for_simulator(machine(), 12)
    for source in (tmp_path, tmp_path / "summary.json"):
        found = needs.with_planner(plain, ["sweep", str(source), *flags], machine())
        assert (Part.CUBLAS in found.parts) is planned
    assert needs.with_planner(plain, ["sweep", "smoke"], machine()) == plain


def test_a_shell_that_is_on_the_simulator_is_not_taken_for_a_gpu(machine):
    simulated = machine(Driver(13, 87, simulated=True))
    assert needs.for_bench(SWEEP, simulated, 12) == needs.for_simulator(machine(), 12)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("*version = 12060; return 0;", Driver(12, 0, simulated=False)),
        ("return 34;", None),
        ("__builtin_trap();", None),
    ],
)
def test_driver_is_asked_in_a_process_that_may_crash(tmp_path, monkeypatch, body, expected):
    source = f"int cuDriverGetVersion(int *version) {{ {body} }} int cuInit() {{ return 100; }}"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert Machine().driver == expected


def test_no_extra_names_a_library_wheel_on_aarch64():
    try:
        project = importlib.metadata.distribution("bench")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("bench is not installed; scripts/test installs it")

    def library_wheels(architecture):
        return aarch64.library_wheels(
            [
                f"{requirement.name}==1"
                for requirement in map(Requirement, project.requires)
                for extra in project.metadata.get_all("Provides-Extra")
                if requirement.marker is None
                or requirement.marker.evaluate({"platform_machine": architecture, "extra": extra})
            ]
        )

    assert library_wheels("x86_64")
    assert library_wheels("aarch64") == []


@pytest.mark.parametrize(
    ("flags", "system", "installs"),
    [
        ([], [], True),
        (["--cudnn=system", "--cudnn", "9.24"], [], True),
        (["--cudnn", "9.24"], [], False),
        (["--help"], [], False),
        ([], ["libcudnn.so.9"], False),
    ],
)
def test_a_preview_gets_cudnn_if_it_asks_the_installed_one(machine, flags, system, installs):
    arguments = ["preview", "resnet50", "--device", "t4", *flags]
    parts = needs.for_bench(arguments, machine(system=system), None).parts
    assert parts - {Part.BASE} == ({Part.CUDNN, Part.CUBLAS} if installs else set())


@pytest.mark.parametrize("flags", [["--on", "a,b"], ["--on=boards.ini", "--dry-run"]])
def test_a_fleets_controller_gets_ansible_and_nothing_of_cuda(machine, flags):
    found = needs.for_bench([*SWEEP, *flags], machine(gpu(12)), None)
    assert found == Needs(frozenset({Part.BASE, Part.FLEET}))
