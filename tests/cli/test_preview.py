"""`bench preview` as a user runs it: its refusals, and its answers with the installed cuDNN."""

import json
import platform
import subprocess
from collections import Counter

import pytest

from bench.analysis.preview import previewed_cases
from bench.errors import InputError, MachineError
from bench.importers.config_text import config_of_cases
from bench.importers.load import load_plan
from bench.model.devices import shipped_device
from bench.runner import preview
from tests.cli.in_process import bench
from tests.simulator import real_plans
from tests.views.previews import ALSO_FAST, FAST, cases_of, layer, upgrade

needs_cudnn = pytest.mark.skipif(real_plans.real_library() is None, reason="it needs cuDNN 9.8")
NETWORK = """
precision: fp16
layout: NHWC
layers:
  - {name: body, input: 8x64x56x56, filters: 64, kernel: 3, pad: 1}
  - {name: exact, input: 8x64x56x56, filters: 64, kernel: 3, pad: 1, precision: fp32}
  - {name: depthwise, input: 8x64x56x56, filters: 64, kernel: 3, groups: 64}
"""


def profile(tmp_path, version):
    path = tmp_path / "gpu.json"
    path.write_text(json.dumps(shipped_device("a100").profile | {"deviceVer": version}))
    return path


@pytest.mark.parametrize(
    ("version", "cudnn", "message"),
    [
        (870, "9.3", "JetPack 5 and 6.*sweep.*compare"),
        (9990, "9.24", "does not know sm_999"),
        (1210, "9.8", r"Give --cudnn 9\.12 or newer"),
        (700, "9.24", r"9\.10, the last"),
        (1100, "9.24", "Thor needs cuDNN's aarch64 build"),
        (870, "9.24; rm x", "There is no cuDNN at"),
    ],
)
def test_a_wrong_answer_is_refused_before_a_download(
    tmp_path, monkeypatch, version, cudnn, message
):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(preview, "cached_cudnn", lambda *_: pytest.fail("it downloads"))
    with pytest.raises(InputError, match=message):
        bench("preview", "smoke", "--device", profile(tmp_path, version), "--cudnn", cudnn)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("void abort(void); __attribute__((constructor)) void f(void) { abort(); }", "SIGABRT"),
        ("int unrelated;", "libcudnn_ops_infer.so.8: cannot open"),
    ],
)
def test_a_cudnn_that_aborts_or_lacks_a_library_gives_a_message(tmp_path, source, message):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcudnn.so.9"]
    subprocess.run(command, input=source, text=True, check=True)
    with pytest.raises(MachineError, match=f"{message}.*--cudnn 9.24"):
        bench("preview", "smoke", "--device", "t4", "--cudnn", tmp_path)


def test_the_simulators_cudnn_is_not_taken_for_the_real_one(product):
    outcome = product.run("preview", "smoke", "--device", "t4")
    assert (outcome.status in (2, 3), outcome.stdout) == (True, "")


@pytest.mark.parametrize(("new", "status"), [([], 1), ([ALSO_FAST], 0)])
def test_only_a_lost_engine_fails_and_o_holds_only_the_changes(tmp_path, monkeypatch, new, status):
    found = upgrade((layer("same"), [FAST], [FAST]), (layer("other"), [FAST], new))
    monkeypatch.setattr(preview, "preview_plan", lambda *_: found)
    out = tmp_path / "changed.yaml"
    for _ in range(2):
        assert bench("preview", "smoke", "--device", "t4", "-o", out).exit_code == status
    assert previewed_cases(load_plan(str(out)).cases) == [layer("other")]
    out.write_text("layers: mine")
    with pytest.raises(InputError, match="left as it is"):
        bench("preview", "smoke", "--device", "t4", "-o", out)


@pytest.mark.parametrize("name", ["smoke", "orin", "training", "regressions"])
def test_a_written_config_gives_the_same_cases_again(name):
    cases = previewed_cases(load_plan(name).cases)
    again = cases_of(config_of_cases(cases, name, "a remark\nlayers: []"))
    assert Counter(map(apart_from_its_name, again)) == Counter(map(apart_from_its_name, cases))
    assert {each.layer for each in again} >= {each.layer for each in cases}


def apart_from_its_name(case):
    return case.id.removeprefix(case.layer), case.count


@needs_cudnn
def test_the_installed_cudnn_answers_in_every_form(tmp_path, monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")  # It must not reach the described GPU.
    config, page, text = (tmp_path / name for name in ("net.yaml", "net.html", "net.md"))
    config.write_text(NETWORK)
    arguments = ("--json", "--html", page, "--markdown", text)
    result = bench("preview", config, "--device", "a100", *arguments)
    assert result.exit_code == 0
    body, exact, depthwise = json.loads(result.stdout)["cases"]
    assert (body["flags"], body["certain"], body["engine"]) == ([], True, body["ranking"][0])
    assert "no_tensor_cores" in exact["flags"]
    assert ["tf32"] in [each["edits"] for each in exact["tensor_cores_with"]]
    assert depthwise["certain"] is (depthwise["ranking"][0] not in depthwise["unchecked"])
    assert "with tf32" in text.read_text()
    assert b"depthwise" in page.read_bytes()
