"""`sweep --on` when connections drop, boards die, and the controller is killed or interrupted."""

import shutil
import signal

import pytest

from bench.store.reader import read_summary
from tests.runner.fleet.boards import BENCH, new_key, wait_until

pytestmark = pytest.mark.slow

WAITING = "Another sweep is using this GPU"
# Once the first repeat is saved, seconds are left in which to cut the sweep short.
SLOW = {"repeats": 3, "duration": "1500ms"}


def first_repeat(run):
    return run.cases[0].repeats[0]


def test_a_sweep_survives_dropped_connections_and_the_controllers_death(lab):
    board = lab.add("one")
    with board.gpu_taken():
        controller = lab.start_sweep()
        lab.wait_until(lambda: board.has_said(WAITING) and lab.states() == {"one": "running"})
        (job,) = board.jobs()
        group = (job / "group").read_text()
        logins = board.log.count("Accepted")
        assert board.cut_connections()
        lab.wait_until(lambda: board.log.count("Accepted") > logins)
        assert (controller.poll(), lab.states()) == (None, {"one": "running"})

        controller.kill()
        controller.communicate()
        wait_until(lambda: not lab.ansible_processes())
        board.cut_connections()

        # This one joins the sweep that is still there, and leaves it running when hung up on.
        commands = board.log.count("Starting session")
        controller = lab.start_sweep("--resume")
        lab.wait_until(lambda: board.log.count("Starting session") >= commands + 2)
        controller.send_signal(signal.SIGHUP)
        outcome = lab.finish(controller)
        assert outcome.status == 130
        assert "one may still be sweeping" in outcome.stderr
        assert (job / "group").read_text() == group

    wait_until((job / "ending").exists)
    measured = board.run()
    assert measured.complete
    assert lab.sweep("--resume").status == 0
    assert read_summary(lab.out / "one") == measured


def test_a_board_that_dies_or_reboots_costs_only_itself_and_is_resumed(lab):
    dead, rebooted, _ = lab.add("dead"), lab.add("rebooted"), lab.add("sound")
    inventory = lab.inventory(
        {"dead": {"ansible_ssh_retries": 1}, "rebooted": {}, "sound": {}},
    )
    with rebooted.gpu_taken():
        controller = lab.start_sweep(on=inventory, **SLOW)
        lab.wait_until(dead.has_measured)
        dead.switch_off()
    lab.wait_until(rebooted.has_measured)
    rebooted.reboot()
    outcome = lab.finish(controller)

    assert outcome.status == 3
    assert lab.states() == {"dead": "unreachable", "rebooted": "failed", "sound": "done"}
    assert "may still be running" in lab.reason("dead")
    assert "It rebooted" in outcome.stdout
    assert "--resume" in outcome.stdout
    before = {"dead": dead.run(), "rebooted": read_summary(lab.out / "rebooted")}
    assert not any(run.complete for run in before.values())
    sound = (lab.out / "sound/summary.json").read_bytes()

    dead.switch_on()
    shutil.rmtree(*rebooted.jobs())  # The controller's copy is then the only one.
    assert lab.sweep("--resume", on=inventory, **SLOW).status == 0
    for host, earlier in before.items():
        run = read_summary(lab.out / host)
        assert (run.complete, len(run.cases[0].repeats)) == (True, 3)
        assert first_repeat(run) == first_repeat(earlier)
    assert (lab.out / "sound/summary.json").read_bytes() == sound


def test_ctrl_c_stops_the_boards_and_keeps_what_they_measured(lab):
    busy, waiting = lab.add("busy"), lab.add("waiting")
    with waiting.gpu_taken():
        controller = lab.start_sweep(repeats=200, duration="500ms")
        lab.wait_until(lambda: busy.has_measured() and waiting.has_said(WAITING))
        controller.send_signal(signal.SIGINT)
        outcome = lab.finish(controller)

    assert outcome.status == 130
    assert "The boards have stopped" in outcome.stderr
    assert lab.states() == {"busy": "interrupted", "waiting": "interrupted"}
    run = read_summary(lab.out / "busy")
    assert not run.complete
    assert run.cases[0].repeats == busy.run().cases[0].repeats != []
    wait_until(lambda: not busy.processes() and not waiting.processes())


def test_each_board_that_cannot_start_is_named_with_its_cause(lab):
    lab.add("no-gpu", SIM_SET="devices=0"), lab.add("no-bench"), lab.add("full")
    stranger, reflashed = lab.add("stranger"), lab.add("reflashed")
    known = lab.known_hosts.read_text().replace(f"stranger {stranger.host_key}", "")
    known = known.replace(reflashed.host_key, new_key(lab.folder / "old_key"))
    lab.known_hosts.write_text(known)
    hosts = {name: {} for name in lab.boards} | {
        "no-bench": {"bench_command": "/nowhere/bench"},
        "full": {"bench_command": f'[ "$1" = doctor ] || ulimit -f 2; {BENCH}'},
    }
    outcome = lab.sweep(on=lab.inventory(hosts))

    assert outcome.status == 3
    assert "File too large" in lab.reason("full")
    assert "No usable GPU" in lab.reason("no-gpu")
    assert "Check `bench_command`" in lab.reason("no-bench")
    assert "Its host key is not known" in lab.reason("stranger")
    assert "Its host key has changed" in lab.reason("reflashed")
    assert all(name in outcome.stdout for name in lab.boards)
    assert "Accepted" not in stranger.log + reflashed.log
    assert lab.known_hosts.read_text() == known
