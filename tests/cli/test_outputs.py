"""No output costs the user a file, and no trouble with stdout changes a verdict."""

import gzip
import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from bench import sudo
from bench.cli.output import write_output
from bench.errors import InputError
from tests.analysis.comparison.runs import case, save
from tests.cli.in_process import bench
from tests.product import ROOT
from tests.views.summaries import summary

TRACE = ROOT / "samples/simulated-sync.sqlite"
BASELINE = ROOT / "samples/simulated-before.json"
RUN = ROOT / "tests/store/formats/1"
KINETO = gzip.decompress((ROOT / "samples/simulated-readbacks.json.gz").read_bytes())
VALUABLE = {
    "summary": BASELINE.read_bytes(),
    "sorted summary": json.dumps(json.loads(BASELINE.read_text()), sort_keys=True).encode(),
    "UTF-16 summary": BASELINE.read_text().encode("utf-16"),
    "launches": next((RUN / "launches").iterdir()).read_bytes(),
    "database": TRACE.read_bytes(),
    "PyTorch trace": KINETO,
    "packed trace": gzip.compress(KINETO),
    "CSV trace": b"Start (ns),Duration (ns),CorrId,Strm,Device,Name\n1,2,3,7,GPU,k\n",
    "config": (ROOT / "configs/orin.yaml").read_bytes(),
    "model": (ROOT / "tests/importers/exported/audio.onnx").read_bytes(),
    "shapes": b"n,c,h,w,k,r,s\n1,8,8,8,8,3,3\n",
    "log": b"I! CuDNN (v8907) function cudnnCreate() called:\n",
}
WRITERS = [
    *(("explain", TRACE, flag) for flag in ("--perfetto", "--csv", "--markdown", "--html")),
    *(("compare", BASELINE, BASELINE, flag) for flag in ("--markdown", "--junit", "--html")),
    ("history", BASELINE, "--html"),
    ("report", BASELINE, "--html"),
]
each_writer = pytest.mark.parametrize("command", WRITERS, ids=lambda words: words[0] + words[-1])


@each_writer
@pytest.mark.parametrize("name", ["kept", "kept.html"])
def test_nothing_valuable_is_replaced_whatever_its_name(tmp_path, command, name):
    for what, data in VALUABLE.items():
        (tmp_path / name).write_bytes(data)
        with pytest.raises(InputError, match=r"not overwritten|is not a page"):
            bench(*command, tmp_path / name)
        assert (tmp_path / name).read_bytes() == data, what


@each_writer
def test_an_empty_file_and_earlier_output_are_replaced(tmp_path, command):
    (out := tmp_path / "out").touch(0o600)
    assert bench(*command, out).exit_code == 0
    first = out.read_bytes()
    out.write_bytes(first + b"stale")
    assert bench(*command, out).exit_code == 0
    assert (out.read_bytes(), out.stat().st_mode & 0o777) == (first, 0o600)
    assert first
    assert list(tmp_path.iterdir()) == [out]


def test_no_input_is_replaced_under_any_name(tmp_path):
    (accepted := tmp_path / "accepted.txt").write_text("slower block\n")
    (tmp_path / "link").symlink_to(accepted)
    with pytest.raises(InputError, match="is the input"):
        bench("compare", BASELINE, BASELINE, "--accept", accepted, "--markdown", tmp_path / "link")
    assert accepted.read_text() == "slower block\n"


def test_a_refused_output_stops_the_others_from_being_written(tmp_path):
    shutil.copy(BASELINE, tmp_path / "base")
    with pytest.raises(InputError, match="is a run"):
        bench("explain", TRACE, "--perfetto", tmp_path / "new", "--markdown", tmp_path / "base")
    assert not (tmp_path / "new").exists()


def test_a_link_is_written_through_but_not_inside_a_run(tmp_path):
    run = shutil.copytree(RUN, tmp_path / "run")
    (notes := tmp_path / "notes").write_text("mine")
    for name in ("summary.md", "report.html"):
        (run / name).symlink_to(notes)
    bench("report", run)
    assert notes.read_text() == "mine"
    (tmp_path / "link").symlink_to(notes)
    write_output(tmp_path / "link", b"new")
    assert (notes.read_text(), (tmp_path / "link").is_symlink()) == ("new", True)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr"])
def test_a_pipe_stays_writable(product, name):
    outcome = product.run("compare", BASELINE, BASELINE, "--junit", name)
    assert outcome.status == 0
    assert "<testsuites>" in getattr(outcome, Path(name).name)


def test_a_file_that_cannot_be_replaced_is_written_in_place(tmp_path, monkeypatch):
    def mounted(*_):
        raise OSError(16, "Device or resource busy")

    (out := tmp_path / "out").write_text("a longer, earlier text")
    monkeypatch.setattr(Path, "replace", mounted)
    write_output(out, iter([b"new ", b"text"]))
    assert (out.read_text(), list(tmp_path.iterdir())) == ("new text", [out])


@pytest.mark.parametrize("flag", ["--perfetto", "--csv", "--markdown", "--html"])
def test_a_full_disk_leaves_the_old_file_and_no_stump(product, flag):
    (folder := product.folder / "out").mkdir()
    (folder / "old.html").write_text("earlier")
    for name in ("old.html", "new.html"):
        outcome = product.run(
            *("explain", TRACE, flag, folder / name),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
            variables={"PYTHONDONTWRITEBYTECODE": "1"},
        )
        assert (outcome.status, "Cannot write" in outcome.stderr) == (3, True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"old.html": "earlier"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_under_sudo_every_output_and_its_new_folders_are_the_users(tmp_path, monkeypatch):
    run = shutil.copytree(RUN, tmp_path / "run")
    monkeypatch.setattr(sudo, "invoking_user", lambda: sudo.Owner(4321, 4321))
    bench("explain", TRACE, "--csv", tmp_path / "gaps.csv")
    bench("history", BASELINE, "--export", tmp_path / "a/b")
    bench("report", run)
    written = [tmp_path / "gaps.csv", tmp_path / "a", *(tmp_path / "a").rglob("*")]
    written += [run / name for name in ("summary.md", "summary.csv", "report.html")]
    assert {path.stat().st_uid for path in written} == {4321}


@pytest.mark.parametrize("folder", ["launches", "traces"])
def test_damaged_archives_do_not_cost_a_run_its_good_page(tmp_path, folder):
    run = shutil.copytree(RUN, tmp_path / "run")
    bench("report", run)
    good = (run / "report.html").read_bytes()
    next((run / folder).iterdir()).write_bytes(b"damaged")
    result = bench("report", run)
    assert (result.exit_code, "report.html was kept" in result.output) == (0, True)
    assert (run / "report.html").read_bytes() == good

    (run / "report.html").unlink()
    bench("report", run)
    assert (run / "report.html").read_bytes() not in (b"", good)


def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "wb")


@pytest.mark.parametrize("flags", [(), ("--json",), ("--markdown", "-")])
@pytest.mark.parametrize(("time", "status"), [(100, 0), (200, 1)])
def test_a_closed_pipe_leaves_compares_verdict_as_it_is(product, flags, time, status):
    old = save(product.folder / "old.json", summary(case()))
    new = save(product.folder / "new.json", summary(case(time=time)))
    with closed_pipe() as pipe:
        outcome = product.run("compare", old, new, *flags, stdout=pipe)
    assert (outcome.status, outcome.stderr) == (status, "")


COMMANDS = [
    ("--help",),
    ("compare", BASELINE, BASELINE),
    ("history", BASELINE, "--json"),
    ("explain", TRACE),
    ("report", BASELINE, "--json"),
    ("sweep", "smoke", "--dry-run"),
    ("import", ROOT / "tests/importers/exported/audio.onnx"),
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_every_command_outlives_closed_pipes_and_reports_a_full_disk(product, command):
    with closed_pipe() as pipe:
        process = product.start(*command, stdout=pipe, stderr=subprocess.STDOUT)
        assert process.wait(300) == 0
    with open("/dev/full", "wb") as full:
        outcome = product.run(*command, stdout=full)
    assert outcome.status == 3
    assert "error: Cannot write the output: No space left on device" in outcome.stderr


def test_bad_input_keeps_its_status_when_nothing_can_be_said(product):
    with open("/dev/full", "wb") as full:
        assert product.start("report", "absent", stdout=full, stderr=full).wait(300) == 2


def test_only_the_start_of_a_long_file_is_read_to_decide_on_replacing_it(tmp_path):
    content = b"x" * 100_000
    (out := tmp_path / "out").write_bytes(content * 50)
    seen = []
    with pytest.raises(InputError, match="was left as it is"):
        write_output(out, content, replaces=lambda old: seen.append(old) or old == content)
    assert seen == [content + b"x"]
