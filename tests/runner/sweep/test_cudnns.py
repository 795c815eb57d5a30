"""Several cuDNNs in one run."""

import json
import shutil

import pytest

from bench.model.records import split_by_cudnn
from tests.simulator import build


@pytest.fixture
def other(tmp_path):
    """A second copy of the simulator's cuDNN, laid out like NVIDIA's archive."""
    folder = tmp_path / "other/lib"
    folder.mkdir(parents=True)
    for library in build.build().glob("libcudnn*.so.*"):
        shutil.copy(library, folder)
    return folder.parent


def test_each_copy_is_measured_in_its_own_interleaved_processes(product, other):
    outcome = product.sweep("--full", "--cudnn", other, repeats=2)
    (version, installed), (label, added) = split_by_cudnn(outcome.summary).items()
    assert label == f"{version}-2"
    assert "/other/lib/" in added.environment["cudnn_path"]
    assert installed.environment == outcome.summary.environment
    assert added.cases[0].id == installed.cases[0].id
    assert outcome.summary.cases[1].id == f"{added.cases[0].id}/cudnn={label}"
    assert len({span["pid"] for span in product.log("span")}) == 4
    saved = sorted(product.out.glob("launches/*"), key=lambda path: path.stat().st_mtime_ns)
    assert [path.stem[-1] for path in saved] == ["0", "0", "1", "1"]
    assert f"cudnn={label}" in outcome.stdout

    # The stored path has the home folder and the user's name taken out.
    document = json.loads((product.out / "summary.json").read_text())
    document["cudnns"][label]["cudnn_path"] = str(other)
    (product.out / "summary.json").write_text(json.dumps(document))
    rerun = product.run("sweep", product.out, "--dry-run", "--json")
    planned = [case["id"] for case in json.loads(rerun.stdout)["cases"]]
    assert planned == [record.id for record in outcome.summary.cases]


def test_each_copy_has_a_peak_of_its_own(product, other):
    summary = product.sweep("--cudnn", other, peaks=True).summary
    assert [each.cudnn for each in summary.peaks.arithmetic] == list(summary.cudnns)


def test_the_axis_can_leave_out_the_installed_copy(product, other):
    summary = product.sweep(cudnn=[str(other)]).summary
    assert len(summary.cases) == 1
    assert "/other/lib/" in summary.environment["cudnn_path"]
    assert summary.config["cudnn"] == list(summary.cudnns)


def test_a_copy_that_would_borrow_the_installed_ones_parts_is_refused(product, other):
    next(other.glob("lib/libcudnn_cnn*")).unlink()
    outcome = product.sweep("--cudnn", other)
    assert outcome.status == 3
    assert "libcudnn_cnn" in outcome.stderr


def test_a_path_with_no_cudnn_is_bad_input(product):
    outcome = product.sweep("--cudnn", "nowhere")
    assert outcome.status == 2
    assert "no cuDNN at nowhere" in outcome.stderr
