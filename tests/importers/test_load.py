import re
from pathlib import Path

import pytest

from bench.config.estimate import estimate
from bench.errors import InputError
from bench.importers.load import load_plan
from bench.model.candidate import CHOOSERS, NAMED_ALGORITHMS
from bench.model.case import StepKind
from tests.config.typed import cases, config, distinct, plan

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_any_editor_may_save_the_file(encoding, newline):
    Path("net.yaml").write_text(config(name="café"), encoding=encoding, newline=newline)
    assert load_plan("net.yaml").cases == cases(name="café")


def test_bytes_that_are_not_utf8_matter_only_in_a_value():
    Path("net.yaml").write_text(config("# 5 µs"), encoding="cp1252")
    assert load_plan("net.yaml").cases == cases()
    Path("net.yaml").write_text(config(name="café"), encoding="cp1252")
    with pytest.raises(InputError, match=r"net\.yaml:6: .* Save the file as UTF-8"):
        load_plan("net.yaml")


@pytest.mark.parametrize("source", ["smoke", "smoke.yaml", "configs/smoke.yaml", "Smoke"])
def test_a_ready_config_is_found_by_name(source):
    assert load_plan(source) == load_plan(str(ROOT / "configs/smoke.yaml"))


def test_a_file_wins_over_a_ready_config_but_a_plain_folder_does_not():
    Path("orin.yaml").write_text(config())
    Path("orin").mkdir()
    assert load_plan("orin.yaml").cases == cases()
    assert load_plan("orin").cases[0].layer == "stem"


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("smok", "Did you mean smoke?"),
        ("mine/orin.yaml", "There is no config mine/orin.yaml"),
        (".", "folder with no summary.json"),
        ("", "empty"),
        ("a" * 5000, "There is no config"),
    ],
    ids=lambda text: text[:20],
)
def test_a_missing_config_lists_the_ready_ones(source, says):
    with pytest.raises(InputError, match=f"{re.escape(says)}.*orin, .*smoke"):
        load_plan(source)


def test_a_huge_file_is_refused():
    Path("net.yaml").write_text(config("#" * (4 << 20)))
    with pytest.raises(InputError, match="limit of 4 MiB"):
        load_plan("net.yaml")


def test_only_narrows_the_plan():
    found = load_plan("smoke", only=["conv3d", "conv1d"]).cases
    assert distinct(found, lambda case: case.layer) == ["conv1d", "conv3d"]


def test_orin_asks_its_question_in_about_five_minutes():
    found = load_plan("orin").cases
    assert 240e9 < estimate(found).likely_ns < 330e9
    assert {case.algorithm for case in found} == {*NAMED_ALGORITHMS, *CHOOSERS}
    ladder = [case for case in found if case.layer == "ladder"]
    assert {len(case.sequence) for case in ladder} == {1, 3}
    flops = distinct(ladder, lambda case: case.geometry.flops)
    assert flops == sorted(flops)
    assert flops[-1] > 1000 * flops[0]


def test_smoke_covers_every_rank_algorithm_and_step():
    found = load_plan("smoke").cases
    assert {len(case.geometry.kernel) for case in found} == {1, 2, 3}
    assert {case.algorithm for case in found} == {*NAMED_ALGORITHMS, *CHOOSERS}
    assert {step.kind for case in found for step in case.sequence} == set(StepKind) - {
        StepKind.CONV_BIAS
    }


def test_the_examples_in_the_reference_are_valid():
    examples = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/config.md").read_text("utf-8"), re.DOTALL
    )
    assert examples
    assert all(plan(example).cases for example in examples)
