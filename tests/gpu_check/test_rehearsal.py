"""Every check, end to end. Nothing asserted here depends on how fast the host is."""

import json

import pytest

from tests.gpu_check.processes import PACKAGE
from tests.gpu_check.registry import CHECKS
from tests.gpu_check.rehearsal import rehearse

# A busy machine really does disturb the host, and these checks then say so.
HOST_TIMED = {"kernel_lengths", "host_delays", "planted_causes", "energy"}


@pytest.mark.slow
def test_every_check_runs_on_the_simulator_and_finds_what_was_put_there(tmp_path):
    # One test, since each worker of a parallel run would repeat a shared fixture.
    outcome = rehearse(
        tmp_path, PYTHONPATH=str(PACKAGE / "stand_ins"), SIM_SET="queue_depth=900", SIM_CUPTI="ok"
    )
    report = outcome.files["report.txt"].decode()

    assert list(outcome.verdicts) == [check.name for check in CHECKS]
    unmet = {name: v for name, v in outcome.verdicts.items() if v not in ("passed", "recorded")}
    assert unmet.items() <= dict.fromkeys(HOST_TIMED, "inconclusive").items(), report
    assert outcome.status == (3 if unmet else 0)
    assert outcome.output.startswith("Missing for Python")
    assert list((tmp_path / "out").iterdir()) == [outcome.archive]

    assert len(outcome.claims("kernel_lengths", "passed")) >= 6
    assert len(outcome.claims("host_delays", "passed")) >= 8
    assert len(outcome.claims("agreement", "passed")) == 2
    assert len(outcome.claims("events_against_cupti", "passed")) == 6
    assert len(outcome.claims("reproducer", "passed")) == 4
    assert len(outcome.claims("engines_and_backward", "passed")) == 5
    assert len(outcome.claims("error_bounds", "passed")) == 6
    assert all(0 < row["rms"] < row["rms_bound"] for row in outcome.rows("error_bounds"))
    assert len(outcome.claims("pytorch_kernels", "passed")) == 6
    cut = json.loads(outcome.files["orin_cut/run/summary.json"])
    assert {case["sampling"]["extra_repeats"] for case in cut["cases"]} == {0}
    assert "host_bound" in outcome.rows("planted_causes")[1]["causes"]
    assert int(outcome.checks["gpu_tests"]["answers"][0].split()[0]) >= 30
    assert [row["depth"] for row in outcome.rows("queue_depth")] == [899] * 3  # and the gate
    assert "CUDNN_STATUS_BAD_PARAM" in outcome.checks["short_workspace"]["answers"][0]
    assert "Surplus changed the kernels of 0 of 7 cases" in report
    assert "7 of 7 cases were captured" in report
    assert {row["DIRECT"] for row in outcome.rows("support")} == {"-"}
    assert outcome.claims("variants", "passed") == ["9 of 21 cases run, with the right output"]
    assert len(outcome.claims("cold_cache", "passed")) == 2
    assert outcome.rows("energy")[0]["idle_w"] == pytest.approx(5, rel=0.2)
    assert len(outcome.claims("peaks", "passed")) == 6
    assert len(outcome.claims("predictions", "passed")) == 5
    for name, column in (("peer_cupyx", "cupyx_gpu_ns"), ("peer_triton", "do_bench_ns")):
        rows = outcome.rows(name)
        assert len(rows) == 2
        # Too little is the wrong stream, and a thousand times too much is the wrong unit.
        assert rows[1]["queued_ns"] < rows[1][column] < 900 * rows[1]["queued_ns"]

    assert "orin_cut/run/summary.json" in outcome.files
    assert "SIMULATED" in outcome.archive.name
    lines = outcome.output.splitlines()[1:]
    assert all("SIMULATED" in line for line in lines if line[:1].strip())
    texts = {name: data for name, data in outcome.files.items() if not name.endswith(".npz")}
    assert [name for name, data in texts.items() if b"SIMULATED" not in data] == []


def test_every_file_of_a_check_is_in_the_registry():
    files = {path.stem for path in PACKAGE.glob("checks/[a-z]*.py")}
    assert files == {check.name for check in CHECKS}
