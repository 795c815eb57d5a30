"""However a sweep is stopped, its run stays readable and can be finished."""

import json
import random
import resource
import signal
import time
from pathlib import Path

import pytest

import bench
from bench.model.summary import Status
from bench.store.reader import read_summary

SETTINGS = {"algorithms": ["IMPLICIT_GEMM", "GEMM", "FFT"], "repeats": 3, "duration": "40ms"}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def launch_files(product):
    return list(product.out.glob("launches/*.npz"))


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def saved_repeats(product):
    return {record.id: record.repeats for record in read_summary(product.out).cases}


def assert_resume_completes(product, **settings):
    before = saved_repeats(product)
    outcome = product.sweep("--resume", **settings)
    assert (outcome.status, outcome.summary.complete) == (0, True)
    for record in outcome.summary.cases:
        assert len(record.repeats) == settings["repeats"]
        assert record.repeats[: len(before[record.id])] == before[record.id]
    assert len(bench.load_launches(product.out).groupby(["case", "repeat"], observed=True)) == 9


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_leaves_tables_and_says_how_to_go_on(product, number):
    process = product.start("sweep", product.config(**SETTINGS), "--out", product.out)
    wait_for(lambda: len(launch_files(product)) >= 2)
    process.send_signal(number)
    outcome = product.finish(process)
    assert (outcome.status, outcome.summary.complete) == (130, False)
    assert (product.out / "summary.md").exists()
    assert "--resume" in outcome.stderr
    assert_resume_completes(product, **SETTINGS)


def test_kills_at_random_moments_lose_no_finished_measurement(product):
    chance = random.Random(7)
    arguments = ("sweep", product.config(**SETTINGS), "--out", product.out, "--resume")
    kept = {}
    for files in (0, 1, 3, 5):
        process = product.start(*arguments)
        wait_for((product.out / "summary.json").exists)
        wait_for(lambda files=files: len(launch_files(product)) >= files)
        time.sleep(chance.uniform(0, 0.06))
        process.kill()
        product.finish(process)
        now = saved_repeats(product)
        assert all(now[name][: len(repeats)] == repeats for name, repeats in kept.items())
        assert sum(map(len, now.values())) >= len(launch_files(product)) - 1
        bench.load_launches(product.out)
        kept = now
    assert_resume_completes(product, **SETTINGS)


def test_a_hung_worker_does_not_outlive_a_killed_supervisor(product):
    config = product.config(algorithms=["GEMM", "WINOGRAD"])
    process = product.start(
        "sweep", config, "--out", product.out, variables={"SIM_SCENARIO": "hang"}
    )
    wait_for((product.out / "summary.json").exists)
    wait_for(lambda: read_summary(product.out).cases[0].resolved)
    time.sleep(0.3)
    (worker,) = children_of(process)
    process.kill()
    product.finish(process)
    wait_for(lambda: is_gone(worker))


def test_a_full_disk_stops_the_sweep_and_keeps_what_was_saved(product):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    settings = SETTINGS | {"duration": "2ms"}
    product.sweep(**settings)  # Fills the cache of built files, which the limit would also stop.
    product.out = product.folder / "limited"
    outcome = product.run(
        *("sweep", product.config(**settings), "--out", product.out),
        variables={"SIM_LOG": ""},
        preexec_fn=limit_file_size,
    )
    assert outcome.status == 3
    assert "--resume" in outcome.stderr
    assert 0 < sum(map(len, saved_repeats(product).values())) < 9
    assert_resume_completes(product, **settings)


def test_a_closed_terminal_does_not_stop_a_sweep_under_nohup(product):
    process = product.start("sweep", product.config(), "--out", product.out)
    process.stdout.close()
    process.stderr.close()
    process.wait(120)
    assert read_summary(product.out).complete


def test_resume_refuses_another_config_or_stack(product):
    product.sweep()
    path = product.out / "summary.json"
    document = json.loads(path.read_text())
    document["complete"] = False
    document["environment"]["cudnn"] = "8.0.0"
    path.write_text(json.dumps(document))

    other_config = product.sweep("--resume", duration="20ms")
    other_stack = product.sweep("--resume")
    assert (other_config.status, other_stack.status) == (2, 2)
    assert "config differs" in other_config.stderr
    assert "cudnn was 8.0.0" in other_stack.stderr
    assert json.loads(path.read_text()) == document


def test_resume_finds_the_unfinished_run_by_itself(product):
    config = product.config(**SETTINGS)
    process = product.start("sweep", config)
    (first,) = wait_for(lambda: list(product.folder.glob("results/*/summary.json")))
    process.kill()
    product.finish(process)
    assert product.run("sweep", config, "--resume").status == 0
    assert list(product.folder.glob("results/*")) == [first.parent]
    assert read_summary(first).complete


def test_a_second_sweep_waits_for_the_gpu_and_cannot_take_the_folder(product):
    config = product.config(algorithms="WINOGRAD")
    first = product.start("sweep", config, "--out", product.out, variables={"SIM_SCENARIO": "hang"})
    try:
        wait_for((product.out / "summary.json").exists)
        same_folder = product.run("sweep", config, "--out", product.out, "--resume")
        assert same_folder.status == 2
        assert "Another sweep is writing" in same_folder.stderr

        second = product.start("sweep", config, "--out", product.folder / "second")
        assert "Waiting" in second.stderr.readline()
        assert not (product.folder / "second/summary.json").exists()
    finally:
        first.kill()
        product.finish(first)
    assert product.finish(second).status == 0
    assert read_summary(product.folder / "second").cases[0].status is Status.OK
