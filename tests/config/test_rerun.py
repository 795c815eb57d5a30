import json
from dataclasses import replace

import msgspec
import pytest

from bench.config.rerun import summary_of_plan
from bench.errors import InputError
from bench.importers.load import load_plan
from bench.model.records import new_record
from bench.model.summary import Summary
from bench.store.writer import encode_summary
from tests.config.typed import config, plan

PLAN = plan(
    config(
        "algorithms: [gemm, find]\nworkspace: [1000B, max]\nenv: {CUDA_A: [1, ~]}\n"
        "precision: fp16:fp16:FMA\nsequence: [conv, fill: 1k]\niterations: 9\ncold_start: true",
        name="café/1",
        count=2,
    )
)


@pytest.fixture
def summary():
    records = [new_record(case) for case in PLAN.cases]
    return json.loads(msgspec.json.encode(Summary(config=PLAN.config, cases=records)))


@pytest.fixture
def rerun(tmp_path):
    def load(summary, name="summary.json", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps(summary, indent=1), encoding=encoding)
        return load_plan(str(tmp_path / name))

    return load


def test_a_summary_or_its_folder_gives_the_same_plan(summary, rerun, tmp_path):
    assert rerun(summary) == PLAN == load_plan(str(tmp_path))


def test_content_decides_what_a_file_is(summary, rerun):
    assert rerun(summary, "baseline.yaml", "utf-16") == PLAN
    assert rerun(PLAN.config, "summary.json") == PLAN


def test_a_filtered_and_joined_summary_runs_what_is_left(summary, rerun):
    summary["cases"] = [summary["cases"][index] for index in (5, 2, 5)]
    assert rerun(summary).cases == (PLAN.cases[5], PLAN.cases[2])


def test_a_summary_may_pass_the_size_limit_of_yaml(summary, rerun):
    summary["warnings"] = ["x" * (5 << 20)]
    assert rerun(summary) == PLAN


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({"env": {"LD_PRELOAD": "a.so"}}, "env: 'LD_PRELOAD' is not"),
        ({"env": {"CUDA_SCALE_LAUNCH_QUEUES": "4x"}}, "hung an Orin"),
        ({"env": {f"CUDA_{n}": "1" for n in range(65)}}, "too many variables"),
        ({"layer": "a\x1b"}, "control character"),
        ({"stride": [0, 1]}, "stride: '0' is out of range"),
        ({"kernel": []}, "kernel: the value is missing"),
        ({"kernel": [99, 99]}, "larger than the padded input"),
        ({"input": [1, 8]}, "not an input"),
        ({"groups": 0}, "groups: '0' is out of range"),
        ({"filters": 2**31}, "out of range"),
        ({"count": 0}, "count"),
        ({"sequence": []}, "no conv"),
        ({"workspace": "64"}, "no unit"),
        ({"workspace_limit_bytes": 5}, "set it to 1000"),
        ({"precision": "tf32"}, "set it to fp16:fp16:FMA"),
        ({"storage": "fp32"}, "cannot accumulate"),
        ({"algorithm": "FFT"}, "/FFT/ws=1000B"),
        ({"api": "graph"}, "is unknown here"),
        ({"sampling": {"repeats": 0}}, "sampling.repeats"),
        ({"sampling": {"iterations": -1}}, "sampling.iterations"),
        ({"sampling": {"warmup_ns": -1}}, "sampling.warmup_ns"),
        ({"sampling": {"timeout_ns": 60}}, "cannot be met"),
    ],
)
def test_an_edited_case_is_checked_like_yaml(summary, rerun, tmp_path, edit, says):
    summary["cases"][4] |= edit
    with pytest.raises(InputError) as caught:
        rerun(summary)
    path, line, message = str(caught.value).split(":", 2)
    lines = (tmp_path / "summary.json").read_text().splitlines()
    assert path == str(tmp_path / "summary.json")
    assert json.dumps(PLAN.cases[4].id) in lines[int(line) - 1]
    assert message.startswith(" cases[4].")
    assert says in message


def test_one_id_with_two_samplings_is_ambiguous(summary, rerun):
    summary["cases"].append(summary["cases"][0] | {"sampling": {"repeats": 9}})
    with pytest.raises(InputError, match=r"cases\[8\]\.id: an earlier case"):
        rerun(summary)


def test_a_summary_with_no_cases_is_refused(summary, rerun):
    with pytest.raises(InputError, match="no cases"):
        rerun(summary | {"cases": []})


def test_a_torn_summary_is_called_damaged(summary, tmp_path):
    (tmp_path / "old.json").write_text(json.dumps(summary)[:900])
    with pytest.raises(InputError, match="damaged"):
        load_plan(str(tmp_path / "old.json"))


def test_a_plan_survives_the_journey_to_a_board_as_a_summary(tmp_path):
    sent = replace(
        plan(config("energy: true\npeaks: false\napi: [legacy, graph]\nworkspace: [0, max]")),
        cudnns=("system", "~/cudnn-9.3"),
        overrides=("energy=true",),
        notes=("A layer was left out.",),
    )
    (tmp_path / "plan.json").write_bytes(encode_summary(summary_of_plan(sent)))
    assert load_plan(str(tmp_path / "plan.json")) == sent
