import csv
import io

import pytest

from bench.analysis.sweep import SweepResult
from bench.model.summary import Status
from bench.views.sweep.document import render_files
from bench.views.sweep.rows import case_rows
from tests.views.summaries import GEMM, PRECOMP, US, record, refused, repeat, summary


def read_csv(*cases):
    return list(
        csv.DictReader(
            io.StringIO(render_files(SweepResult(summary(*cases)))["summary.csv"].decode())
        )
    )


def test_every_case_is_one_flat_row_in_the_summarys_order():
    cases = [record(GEMM, 100), refused("DIRECT", size=8), refused("FFT", Status.PENDING)]
    rows = case_rows(SweepResult(summary(*cases)))
    assert [row["id"] for row in rows] == [case.id for case in cases]
    assert [row["status"] for row in rows] == ["ok", "unsupported", "pending"]
    assert {row["device"] for row in rows} == {"SIMULATED Orin"}
    assert len({tuple(row) for row in rows}) == 1
    assert {type(value) for row in rows for value in row.values()} <= {
        str,
        int,
        float,
        bool,
        type(None),
    }


def test_figures_are_means_but_the_largest_gap_is_the_largest():
    repeats = [repeat(100, gap_max_ns=5), repeat(100, graph_ns=None), repeat(400, gap_max_ns=9e6)]
    (row,) = case_rows(SweepResult(summary(record(repeats=repeats, flops=320_000_000))))
    assert (row["stream_ns"], row["gap_max_ns"]) == (200 * US, 9e6)
    assert row["graph_ns"] == pytest.approx(0.95 * 250 * US)
    assert row["tflops"] == pytest.approx(2.0)


@pytest.mark.parametrize(
    ("repeats", "expected"),
    [
        ([repeat(200, 100)], (100 * US, "host_bound", 100 * US)),
        ([repeat(101, 100)], (1 * US, "none_seen", 0)),
        ([repeat(200, 100, mhz=(306, 1300))], (100 * US, "clocks_differ", None)),
        ([repeat(200, 100, late=0)], (100 * US, "unexplained", None)),
        ([], (None, "not_measured", None)),
    ],
)
def test_idle_time_is_given_only_where_the_loss_may_be_called_that(repeats, expected):
    (row,) = case_rows(SweepResult(summary(record(repeats=repeats))))
    assert (row["lost_ns"], row["lost_kind"], row["idle_ns"]) == expected


def test_the_best_and_its_ties_are_marked():
    rows = read_csv(record(GEMM, 100.5), record(PRECOMP, 100), record("FFT", 300))
    assert [row["standing"] for row in rows] == ["best", "tie", ""]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_a_name_is_no_formula_in_the_csv_and_is_untouched_in_the_rows(name):
    case = record(GEMM, 100, queued=101, layer=name)
    (row,) = read_csv(case)
    assert (row["layer"], row["id"], row["lost_ns"]) == (f"'{name}", f"'{case.id}", "-1000.0")
    assert case_rows(SweepResult(summary(case)))[0]["layer"] == name


def test_separators_and_control_characters_stay_inside_their_field():
    (row,) = read_csv(record(layer='\t=a,"b"\r\n\x00'))
    assert row["layer"] == r'\t=a,"b"\r\n\x00'
