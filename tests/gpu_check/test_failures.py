"""The checks can fail, and whatever happens an archive is left."""

import shlex
import signal
import subprocess
import sys
import time

import pytest

from tests.gpu_check.processes import CHECKOUT, PACKAGE
from tests.gpu_check.rehearsal import SCRIPT, finish, programs_working_in, rehearse, start


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_wrong_output_fails_its_check_and_the_next_one_still_runs(tmp_path):
    outcome = rehearse(tmp_path, "capture", "standalone_times", SIM_SCENARIO="wrong")
    assert outcome.status == 1
    assert outcome.verdicts == {"capture": "failed", "standalone_times": "recorded"}
    (claim,) = outcome.claims("capture", "failed")
    assert "/WINOGRAD/ws=required is wrong" in claim
    assert claim in outcome.output


def test_engines_and_gradients_that_are_slower_in_bench_than_from_c_fail(tmp_path):
    # Every Python reads this file. Only a worker is started with -c.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif '-c' in sys.orig_argv: os.environ['SIM_SET'] = 'kernel_percent=120'\n"
    )
    outcome = rehearse(tmp_path, "engines_and_backward", PYTHONPATH=str(tmp_path))
    assert outcome.status == 1
    claims = outcome.claims("engines_and_backward", "failed")
    assert ["ns from C (+" in claim for claim in claims] == [True] * 5


def test_a_wrong_gradient_and_a_wrong_engine_fail_with_their_errors_recorded(tmp_path):
    outcome = rehearse(tmp_path, "error_bounds", SIM_SET="winograd=wrong,skip_pointwise=1")
    assert outcome.status == 1
    claims = "\n".join(outcome.claims("error_bounds", "failed"))
    assert "/WINOGRAD/ws=required/direction=backward_data is wrong" in claims
    assert "/conv_bias/heuristic/ws=required/api=graph is wrong" in claims
    assert "fused engines: 0 of 2 cases run" in claims
    beyond = {row["of"] for row in outcome.rows("error_bounds") if row["max"] > row["max_bound"]}
    assert beyond >= {"backward_data algorithms", "fused engines"}


@pytest.mark.parametrize(
    ("fault", "status", "says"),
    [
        ({"STAND_IN_ENGINE": "eng0"}, 1, "and PyTorch simulated_scudnn_fprop_eng0"),
        ({"STAND_IN_ENGINE": "eng999"}, 3, "PyTorch's profiler saw no kernel"),
        ({"STAND_IN_CUDNN": "8600"}, 3, "PyTorch has cuDNN 8.6.0 and bench"),
    ],
)
def test_pytorch_fails_with_other_kernels_and_says_why_it_cannot_be_compared(
    tmp_path, fault, status, says
):
    outcome = rehearse(tmp_path, "pytorch_kernels", PYTHONPATH=str(PACKAGE / "stand_ins"), **fault)
    assert outcome.status == status
    assert says in outcome.files["report.txt"].decode()


def test_an_event_clock_that_runs_fast_is_caught_by_the_known_lengths(tmp_path):
    outcome = rehearse(tmp_path, "kernel_lengths", SIM_SET="drift_ppm=50000")
    assert outcome.status == 1
    assert "1000000 ns kernel: queued_ns" in " ".join(outcome.claims("kernel_lengths", "failed"))


def test_with_no_package_the_c_program_still_measures_and_outlives_a_crash(tmp_path):
    bare = tmp_path / "bare python"
    bare.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
    bare.chmod(0o755)
    options = ["--python", bare]
    outcome = rehearse(tmp_path, options=options, SIM_SCENARIO="crash")
    missing = outcome.output.splitlines()[0]
    assert all(f" {package}," in missing for package in ("cuda-bindings", "msgspec", "numpy"))
    ran = {name for name, verdict in outcome.verdicts.items() if verdict != "not run"}
    assert ran == {"short_workspace", "standalone_times"}
    rows = outcome.rows("standalone_times")
    assert [row["case"].split()[2] for row in rows if "died" in row] == ["WINOGRAD"] * 2
    assert sum("queued_ns" in row for row in rows) == 12


def test_with_no_gpu_nothing_passes(tmp_path):
    outcome = rehearse(tmp_path, SIM_SET="devices=0")
    assert outcome.status == 3
    assert "No usable GPU" in outcome.output
    assert set(outcome.verdicts.values()) == {"not run"}


def test_a_spent_budget_leaves_checks_out_and_is_no_pass(tmp_path):
    outcome = rehearse(tmp_path, "machine", options=["--budget", "0.1"])
    assert outcome.status == 3
    assert "--only machine" in outcome.checks["machine"]["reason"]


def test_a_check_that_hangs_is_stopped_at_its_own_limit(tmp_path):
    program = (
        "import pathlib, sys; from tests.gpu_check import command, findings, registry;"
        "checks = [registry.Check('short_workspace', '?', 2), registry.CHECKS[0]];"
        "sys.exit(command.run_checks(checks, pathlib.Path('out'), findings.Scale.QUICK, 400))"
    )
    (tmp_path / "out").mkdir()
    command = [sys.executable, "-c", program]
    outcome = rehearse(tmp_path, command=command, SIM_SCENARIO="hang", PYTHONPATH=str(CHECKOUT))
    assert outcome.status == 1
    assert outcome.verdicts == {"short_workspace": "timed out", "machine": "recorded"}
    wait_until(lambda: not programs_working_in(tmp_path))


@pytest.mark.parametrize(
    ("number", "status", "verdict"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGKILL, -9, "not run")],
)
def test_an_interrupt_leaves_the_finished_checks_and_no_process(tmp_path, number, status, verdict):
    process = start(tmp_path, "machine", "short_workspace", "spread", SIM_SCENARIO="hang")
    try:
        wait_until(lambda: any("standalone" in name for name in programs_working_in(tmp_path)))
    finally:
        process.send_signal(number)
    outcome = finish(process, tmp_path)
    assert outcome.status == status
    assert list(outcome.verdicts.values()) == ["recorded", verdict, "not run"]
    wait_until(lambda: not programs_working_in(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["out", "--python", "no-such-python"], 3, "Name one with --python"),
        (["out", "--only", "machin"], 2, "machine"),
        (["out", "--budget", "nan"], 2, "seconds above 0"),
        (["/dev/null/out"], 2, "Give another folder"),
    ],
)
def test_bad_arguments_are_explained(tmp_path, arguments, status, message):
    command = [SCRIPT, f"--python={sys.executable}", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (status, [])
    assert message in done.stderr
