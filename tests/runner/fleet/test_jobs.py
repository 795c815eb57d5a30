"""The state that a board is left in, when Ansible's events are made up."""

import json
import tarfile

import pytest

from bench.config.rerun import summary_of_plan
from bench.importers.load import load_plan
from bench.model.fleet import BoardRecord, BoardState
from bench.model.summary import Status
from bench.runner.fleet import jobs
from bench.runner.fleet.ansible_calls import TaskEvent, TaskOutcome
from bench.runner.fleet.hosts import Host
from bench.runner.fleet.signals import Wishes
from bench.store.writer import encode_summary
from tests.product import QUICK


@pytest.fixture
def hear(tmp_path, monkeypatch):
    """Returns a function that gives a board's record after the playbook has told these events."""

    def record_after(*events, stop=False):
        def play(what, source, hosts, variables, on_event, cancelled):
            for event in events:
                on_event(event)

        monkeypatch.setattr(jobs, "play", play)
        wishes = Wishes()
        wishes.stop = stop
        job = jobs.BoardJob(Host("a", "a", {}, True), BoardRecord(host="a", folder="a"), "j", b"{}")
        dispatcher = jobs.Dispatcher("a,", tmp_path, tmp_path, {}, wishes, lambda *_: None)
        dispatcher.carry_out([job], lambda: None)
        return job.record

    return record_after


def told(task, *lines):
    return TaskEvent("a", task, TaskOutcome.OK, "".join(f"bench {each}\n" for each in lines), "")


def test_ctrl_c_between_a_splits_check_and_its_sweep_is_no_fault_of_the_board(hear):
    record = hear(told("follow", "ended doctor 0", "doctor "), stop=True)
    assert record.state is BoardState.INTERRUPTED


@pytest.mark.parametrize(
    ("ending", "state"), [("sweep 0", BoardState.DONE), ("sweep 2", BoardState.FAILED)]
)
def test_a_failed_retry_of_killed_cases_is_not_called_done(hear, tmp_path, ending, state):
    (tmp_path / "c.yaml").write_text(json.dumps(QUICK))
    summary = summary_of_plan(load_plan(str(tmp_path / "c.yaml"), (), (), ()))
    summary.complete = True
    summary.cases[0].status, summary.cases[0].killed_by = Status.CRASHED, "SIGKILL"
    (tmp_path / "summary.json").write_bytes(encode_summary(summary))
    with tarfile.open(tmp_path / "j-run.tar", "w") as archive:
        archive.add(tmp_path / "summary.json", "summary.json")

    record = hear(told("follow", f"ended {ending}", "doctor ", "packed run.tar"), told("fetch"))
    assert record.state is state


def test_a_garbled_fetch_names_the_likely_cause(hear):
    failure = TaskEvent("a", "fetch", TaskOutcome.FAILED, "", "checksum mismatch")
    record = hear(told("launch"), failure)
    assert record.state is BoardState.FAILED
    assert "A login that prints text" in record.reason
