import gzip

import pytest

from bench.errors import InputError
from bench.files.kinds import FileKind, kind_of
from tests.cases import CASES
from tests.cli.in_process import bench

READERS = {
    "chw.yaml": "sweep",
    "darknet.cfg": "import",
    "julia_debug.log": "import",
    "scalesim.csv": "import",
    "torch_error_dump.txt": "import",
    "trt_layers.json": "import",
    "uneven_pad.onnx": "import",
    "one_first_launch.sqlite": "explain",
    "ort_cuda_profile.json": "explain",
    "tf_profiler.trace.json": "explain",
}
TAKES = {"import": ["import"], "sweep": ["import", "sweep"], "diagnose": ["import", "sweep"]}


@pytest.mark.parametrize(
    "command", ["import", "sweep", "diagnose", "explain", "report", "compare", "history"]
)
def test_a_file_given_to_the_wrong_command_names_the_right_one(command):
    for name, reader in READERS.items():
        if reader in TAKES.get(command, [command]):
            continue
        run = CASES.parent / "store" / "formats" / "1"
        others = [run] if command in ("compare", "history") else []
        with pytest.raises(InputError, match=f"bench {reader} .*{name}"):
            bench(command, CASES / name, *others)


@pytest.mark.parametrize("command", ["import", "sweep", "explain", "report"])
def test_a_format_that_no_command_reads_is_named_by_each(command, tmp_path):
    (tmp_path / "file").write_bytes(gzip.compress(b"\x1c\0\0\0TFL3" + bytes(20)))
    with pytest.raises(InputError, match=r"TensorFlow Lite model\. Export the model to ONNX"):
        bench(command, tmp_path / "file")


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b'{"format": 1, "config": {"layers": []}}', FileKind.RUN),
        (b'{"Layers": [{"Name": "a", "Input": "1x3x8x8"}]}', FileKind.CONFIG),
        (b"# From MIOpenDriver conv -n 1, [net]\nlayers:\n", FileKind.CONFIG),
        (b"layers:\n" + b"loading\n" * 20_000 + b"I! CuDNN (v8907) function", FileKind.CUDNN_LOG),
        (b'[{"count": 9}, {"name": "a", "averageMs": 1}]', FileKind.TRTEXEC_TIMES),
        (b"mb1ic3ih224oc64oh112kh7sh2ph3", FileKind.ONEDNN),
        (b'layer {\n  type: "Convolution"', FileKind.CAFFE),
        (b"\n\xf4\x11\x12\x0e/host:metadata", FileKind.XPLANE),
        (b"\n<!DOCTYPE html>", FileKind.WEB_PAGE),
        (b"name,type,output,direction\n", None),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_kinds_that_are_easy_to_confuse(start, kind):
    assert kind_of(start) is kind
