"""The steps of board.sh, run in a plain shell with no Ansible."""

import fcntl
import os
import subprocess
from contextlib import suppress

import pytest

from bench.runner.fleet.parcels import board_script, pack_job
from bench.runner.fleet.replies import read_reply
from tests.runner.fleet.boards import kill_all, processes_with, wait_until

SWEEP_FOR_EVER = '[ "$1" = doctor ] || { touch sweeping; exec sleep 600; } #'


class Board:
    def __init__(self, home):
        self.home = home
        self.job = home / ".cache/bench/fleet/job-j"

    def start(self, step, *arguments, login="", **variables):
        return subprocess.Popen(
            ["sh", "-c", f"{login}\n{board_script()}", "sh", step, "j", *arguments],
            env={"HOME": str(self.home), "PATH": os.environ["PATH"], **variables},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # as under sshd
        )

    def step(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        stdout, _ = process.communicate(timeout=120)
        assert process.returncode == status
        return stdout

    def send_job(self):
        self.step("greet")
        pack_job(self.job / "job.tar", b"{}", [], self.home / "earlier")


@pytest.fixture
def board(tmp_path):
    yield Board(tmp_path)
    kill_all(processes_with(f"HOME={tmp_path}"))


def test_a_job_leads_a_session_of_its_own(board):
    board.send_job()
    board.step("launch", "first", SWEEP_FOR_EVER)
    wait_until((board.home / "sweeping").exists)
    group = int((board.job / "group").read_text())
    assert os.getsid(group) == group


def test_a_stop_that_comes_during_the_launch_stops_the_job_and_no_other_program(board):
    board.send_job()
    bystander = subprocess.Popen(
        ["sleep", "600"], env={"HOME": str(board.home)}, start_new_session=True
    )
    (board.job / "group").write_text(f"{bystander.pid}\n")
    program = board.job.parent / "program/scripts/bench"
    program.parent.mkdir(parents=True)
    program.write_text(SWEEP_FOR_EVER)
    attempt = board.job / "attempt"
    with (board.job.parent / "in-use").open("w") as installing:
        fcntl.flock(
            installing, fcntl.LOCK_EX
        )  # This holds the launch just before it starts job.sh.
        launch = board.start("launch", "first", "")
        wait_until((board.job / "boot").exists)
        stop = board.start("stop", "second")
        wait_until(lambda: attempt.read_text() == "second\n")
        with suppress(subprocess.TimeoutExpired):
            stop.wait(timeout=0.3)
    for step in (launch, stop):
        step.communicate(timeout=120)

    assert (stop.returncode, bystander.poll()) == (0, None)
    assert read_reply(board.step("follow", "100")).ending[1] == "130"
    bystander.kill()
    bystander.wait()


def test_a_login_that_prints_half_a_line_hides_no_answer(board):
    assert f"bench folder {board.job}" in board.step("greet", login="printf hello").splitlines()


@pytest.mark.parametrize("cache", ["big/cache", "~/big/cache"])
def test_a_relative_cache_is_in_the_home_folder(board, cache):
    folder = board.home / "big/cache/bench/fleet/job-j"
    assert f"bench folder {folder}" in board.step("greet", XDG_CACHE_HOME=cache).splitlines()


def test_a_run_that_cannot_be_packed_leaves_no_half_archive(board):
    (board.job / "run").mkdir(parents=True)
    (board.job / "log").touch()
    (board.job / "run/summary.json").write_bytes(bytes(100_000))
    board.step("follow", "0", login="ulimit -c 0; ulimit -f 2", status=1)
    assert not list(board.job.glob("run.tar*"))


@pytest.mark.parametrize("has_summary", [True, False])
def test_a_board_that_has_lost_its_run_gets_the_earlier_one_if_it_has_a_summary(board, has_summary):
    (board.home / "earlier/launches").mkdir(parents=True)
    (board.home / "earlier/launches/0.npz").touch()
    if has_summary:
        (board.home / "earlier/summary.json").touch()
    board.send_job()
    board.step("launch", "first", "true")
    assert (board.job / "run/launches/0.npz").exists() == has_summary
