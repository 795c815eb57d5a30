"""The command that a page offers for running a case again."""

import shlex
import subprocess

import pytest

from bench.store.writer import encode_summary
from tests.cli.in_process import bench
from tests.views.runs import page_data
from tests.views.summaries import GEMM, record, summary


@pytest.mark.parametrize("name", ["my runs/before $(upgrade).json", "-run/summary.json"])
def test_it_names_the_real_program_and_file_from_any_folder_but_not_the_home(
    name, tmp_path, monkeypatch
):
    home = tmp_path / "somebody"
    program, run = home / "venv" / "my bench", home / name
    for path in (program, run):
        path.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    program.chmod(0o755)
    run.write_bytes(encode_summary(summary(record(GEMM, 70))))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    monkeypatch.setenv("_BENCH_PROGRAM", shlex.quote("venv/my bench"))

    bench("report", f"./{name}", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_bytes()
    assert b"somebody" not in page
    pasted = subprocess.run(
        page_data(page)["rerun"], shell=True, cwd="/", capture_output=True, text=True, check=True
    )
    assert pasted.stdout.splitlines() == ["sweep", str(run)]
