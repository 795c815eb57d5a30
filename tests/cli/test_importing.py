import importlib.util

import pytest
from typer.testing import CliRunner

from bench.cli.app import app
from bench.errors import InputError, MachineError
from bench.importers import source
from bench.importers.cudnn_log import HOW_TO_RECORD
from bench.importers.load import load_plan

TABLE = "name,input,filters,kernel\nstem\x1b[2J,1x3x8x8,4,3\n"


def run(*arguments):
    return CliRunner().invoke(app, ["import", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "shapes.txt").write_text(TABLE)
    return tmp_path / "shapes.txt"


def test_a_pipe_is_imported_to_stdout_and_nothing_else_goes_there(product, tmp_path):
    process = product.start("import", "/dev/stdin", stdin=-1)
    stdout, stderr = process.communicate(TABLE, timeout=120)
    (tmp_path / "net.yaml").write_text(stdout)
    assert load_plan(str(tmp_path / "net.yaml")).cases[0].layer == "stem\\x1b[2J"
    assert "1 convolution, 1 distinct" in stderr


def test_an_edited_config_is_never_overwritten(table, tmp_path):
    out = tmp_path / "net.yaml"
    assert run(table, "-o", out).exit_code == run(table, "-o", out).exit_code == 0
    edited = out.read_text() + "repeats: 9\n"
    out.write_text(edited)
    for target in (out, table):
        with pytest.raises(InputError, match="exists, and was left as it is"):
            run(table, "-o", target)
    assert (out.read_text(), table.read_text()) == (edited, TABLE)
    with pytest.raises(InputError, match="Cannot write"):
        run(table, "-o", tmp_path / "absent" / "net.yaml")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "it is empty"),
        (b"hello\n", "CUDNN_LOGDEST_DBG"),
        (bytes(range(255, -1, -1)) * 9, "not an ONNX model, a cuDNN API log or a CSV"),
        (b"PK\x03\x04", "Save a workbook as CSV"),
        (b"\x1f\x8b\x08 torn", "damaged gzip"),
        (b"version https://git-lfs.example/spec", "git lfs pull"),
        (b"input,filters,kernel\n", "no convolution that bench can run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_and_no_config(tmp_path, content, says):
    (tmp_path / "net.onnx").write_bytes(content)
    with pytest.raises(InputError, match=says):
        run(tmp_path / "net.onnx", "-o", tmp_path / "net.yaml")
    assert not (tmp_path / "net.yaml").exists()


def test_only_a_model_needs_the_onnx_package(table, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "find_spec", lambda name: importlib.util.find_spec(f"no_{name}"))
    (tmp_path / "net").write_bytes(b"\x08\x08")
    with pytest.raises(MachineError, match="pip install onnx"):
        run(tmp_path / "net")
    assert run(table).exit_code == 0


def test_help_gives_the_variables_that_record_a_log():
    assert HOW_TO_RECORD.splitlines()[-1].strip() in run("--help").output
