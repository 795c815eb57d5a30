"""`explain RUN`, on one sweep of the simulator."""

import shutil

import pytest

import bench
from bench.analysis.idle import time_lost
from bench.errors import InputError
from bench.readers.detect import read_trace
from bench.store.reader import read_summary
from bench.store.writer import encode_summary
from tests.product import ROOT, Product
from tests.trace.program import explained
from tests.views.summaries import repeat


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    algorithms = ["IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "DIRECT"]
    product = Product(tmp_path_factory.mktemp("explained"))
    outcome = product.sweep(scenario="host-bound", algorithms=algorithms, repeats=2)
    assert outcome.status == 0, outcome.stderr
    return outcome


def test_idle_time_is_the_gaps_and_stalls_within_each_block(run):
    case = run.rows["IMPLICIT_GEMM"].id
    launches = bench.load_launches(run.folder).query(
        "case == @case and `pass` == 'stream_launches'"
    )
    later = launches[launches.duplicated(["repeat", "block"])]
    explanation = explained(read_trace(run.folder, [case]))
    (device,) = explanation.devices
    assert device.kernels + device.memsets == len(launches)
    assert device.idle_ns == (later.gap_ns + later.stall_ns).sum() > 0
    assert device.idle_ns == sum(device.causes.values())
    assert explanation.simulated
    assert explanation.clock_skew is None
    assert "bracket" in explanation.cautions[0]


def test_one_case_is_chosen_and_the_others_are_listed(run):
    explanation = explained(read_trace(run.folder / "summary.json"))
    timed = {record.id for record in run.summary.cases if record.repeats}
    assert {explanation.case, *explanation.other_cases} == timed
    assert "Of 2 cases" in explanation.cautions[0]


def test_rare_holes_count_in_choosing_the_worst_case_as_they_do_in_the_tables(tmp_path):
    folder = shutil.copytree(ROOT / "tests/store/formats/1", tmp_path / "run")
    summary = read_summary(folder)
    steady, holes, _ = [record for record in summary.cases if record.trace]
    steady.repeats = [repeat(110, 100)] * 5
    holes.repeats = [repeat(time, 100) for time in (100, 100, 100, 200, 200)]
    summary.cases = [steady, holes]
    (folder / "summary.json").write_bytes(encode_summary(summary))

    explanation = explained(read_trace(folder))
    assert (explanation.case, time_lost(holes).share) == (holes.id, pytest.approx(0.286, abs=1e-3))
    assert "140 µs untraced" in " ".join(explanation.cautions)


def test_a_case_that_was_not_timed_says_why(run):
    with pytest.raises(InputError, match="is unsupported"):
        read_trace(run.folder, ["DIRECT"])


def test_a_summary_alone_is_not_enough(run, tmp_path):
    (tmp_path / "copy.json").write_bytes((run.folder / "summary.json").read_bytes())
    with pytest.raises(InputError, match="Copy the whole run folder"):
        read_trace(tmp_path / "copy.json")
