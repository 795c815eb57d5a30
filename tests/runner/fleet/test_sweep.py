"""`sweep --on` over real SSH connections, with nothing going wrong on the way."""

import json
import platform
import shutil
import sys
import zipfile

import pytest

import bench
from bench.store.reader import read_summary
from scripts.bootstrap import packages, supplement
from tests.product import LAYER, ROOT
from tests.runner.fleet.boards import BENCH, GPU_LOCK

pytestmark = pytest.mark.slow

LAYERS = [LAYER | {"name": name, "filters": 8 * n} for n, name in enumerate("abc", 1)]
WAITING = "Another sweep is using this GPU"


def test_all_boards_sweep_at_once_and_each_run_comes_back(lab):
    one, two = lab.add("one"), lab.add("two")
    with one.gpu_taken(), two.gpu_taken():
        controller = lab.start_sweep("--set", "repeats=2", "--label", "before")
        lab.wait_until(lambda: one.has_said(WAITING) and two.has_said(WAITING))
    outcome = lab.finish(controller)

    assert outcome.status == 0, outcome.stderr
    assert lab.states() == {"one": "done", "two": "done"}
    for host in ("one", "two"):
        run = read_summary(lab.out / host)
        assert (run.complete, run.board, run.label) == (True, host, "before")
        assert (run.overrides, len(run.cases[0].repeats)) == (["repeats=2"], 2)
        assert len(bench.load_launches(lab.out / host))
        assert f"{host}  Done" in outcome.stderr
        assert host in outcome.stdout
    assert len(outcome.stdout.splitlines()) <= 50
    assert (lab.out / "report.html").exists()
    assert one.jobs() == two.jobs() == []

    assert "--resume" in lab.sweep().stderr
    assert "Cannot resume" in lab.sweep("--resume", repeats=3).stderr
    logins = one.log
    again = lab.run("sweep", lab.out, "--on", lab.inventory(), "--resume")
    assert (again.status, one.log) == (0, logins)


def test_a_board_without_bench_gets_this_version_and_its_own_wheelhouse(lab):
    lab.root = lab.folder / "checkout"
    for name in ("bench", "configs", "kernels", "scripts"):
        shutil.copytree(ROOT / name, lab.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", lab.root)
    # With a supplement the board's own Python is enough, so this needs no network and no pip.
    own = supplement.folder(lab.root, platform.machine(), packages.PYTHON_VERSION)
    other = supplement.folder(lab.root, "sparc64", packages.PYTHON_VERSION)
    for folder in (own, other):
        folder.mkdir(parents=True)
        with zipfile.ZipFile(folder / "nothing-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("nothing.py", "")
    board = lab.add("fresh", BENCH_PYTHON=sys.executable)
    program = board.folder / "bench/fleet/program"

    def sweep_as(version):
        init = lab.root / "bench/__init__.py"
        init.write_text(f'{(ROOT / "bench/__init__.py").read_text()}__version__ = "{version}"\n')
        lab.out = lab.folder / f"run-{len(list(lab.folder.glob('run-*')))}"
        outcome = lab.sweep(on="fresh,")
        assert outcome.status == 0, outcome.stderr
        assert read_summary(lab.out / "fresh").environment["bench"] == version
        return outcome.stderr

    assert "Sending bench" in sweep_as("7.0")
    assert [path.name for path in (program / "wheelhouse").iterdir()] == [own.name]
    assert "Sending bench" not in sweep_as("7.0")
    (program / "bench/stale.py").touch()
    (program / "wheelhouse/stale").mkdir()
    assert "Sending bench" in sweep_as("7.1")
    assert [path.name for path in (program / "wheelhouse").iterdir()] == [own.name]
    assert not (program / "bench/stale.py").exists()


def test_names_and_labels_stay_text(lab):
    board = lab.add("one")
    trap = lab.folder / "sprung"
    text = "{{ lookup('pipe', 'touch sprung') }} $(touch sprung)"
    label = f"-{text} `touch {trap}`\n'\"\\"
    lab.out = lab.folder / "{{ 6 * 7 }} out"
    inventory = lab.inventory({text: {"ansible_host": "one"}, "launches": {"ansible_host": "one"}})
    layers = [LAYER | {"name": "{{6*7}}"}]
    outcome = lab.sweep(f"--label={label}", on=inventory, layers=layers, name="{{6*7}}")

    assert outcome.status == 0, outcome.stderr
    run = read_summary(lab.out / text)
    assert (run.board, run.label, run.cases[0].layer) == (text, label, "{{6*7}}")
    assert read_summary(lab.out / "_launches").board == "launches"
    assert not [*lab.folder.rglob("sprung"), *board.folder.rglob("sprung")]


def test_the_gpus_of_one_machine_are_hosts_that_do_not_wait_for_each_other(lab):
    server = lab.add("server", SIM_SET="devices=2")
    hosts = {f"gpu{n}": {"ansible_host": "server", "CUDA_VISIBLE_DEVICES": n} for n in range(3)}
    with server.gpu_taken():
        controller = lab.start_sweep("--limit", "all:!gpu2", on=lab.inventory(hosts))
        lab.wait_until(
            lambda: (lab.out / "gpu1/summary.json").exists() and server.has_said(WAITING)
        )
    outcome = lab.finish(controller)

    assert outcome.status == 0, outcome.stderr
    assert lab.states() == {"gpu0": "done", "gpu1": "done"}
    assert read_summary(lab.out / "gpu1").environment["variables"] == ["CUDA_VISIBLE_DEVICES=1"]
    assert (server.folder / GPU_LOCK.replace("3030.", "3031.")).exists()


def test_a_split_gives_each_layer_to_one_board_and_joins_the_runs(lab):
    lab.add("one"), lab.add("two"), lab.add("off").switch_off()
    outcome = lab.sweep("--split", layers=LAYERS, algorithms=["IMPLICIT_GEMM", "GEMM"])

    assert outcome.status == 3, outcome.stderr
    assert lab.states() == {"one": "done", "two": "done", "off": "unreachable"}
    joined = read_summary(lab.out)
    assert joined.complete
    assert [case.layer for case in joined.cases] == list("aabbcc")
    owners = {(case.layer, case.timed_on) for case in joined.cases}
    assert len(owners) == 3
    assert {host for _, host in owners} == {"one", "two"}
    for layer, host in owners:
        assert layer in {case.layer for case in read_summary(lab.out / host).cases}

    again = lab.run("sweep", lab.out, "--on", lab.inventory(), "--resume")
    assert (again.status, lab.states()) == (0, {"one": "done", "two": "done"})


def test_a_split_refuses_unlike_boards_before_anything_is_measured(lab):
    one, two = lab.add("one"), lab.add("two", SIM_SET="sm_count=8")
    outcome = lab.sweep("--split", layers=LAYERS)

    assert outcome.status == 2
    assert "They differ in sm count: 16 on one; 8 on two." in outcome.stderr
    assert not lab.out.exists()
    assert one.jobs() == two.jobs() == []


def test_a_failed_case_on_one_board_gives_the_status_of_a_sweep(lab):
    lab.add("one")
    outcome = lab.sweep("--json", algorithms=["DIRECT"])

    assert (outcome.status, lab.states()) == (1, {"one": "done"})
    assert "one" in json.dumps(json.loads(outcome.stdout))
    inventory = lab.inventory(bench_command=f"false && {BENCH}")
    assert lab.run("sweep", lab.out, "--on", inventory, "--resume", "--fail-on=none").status == 0
