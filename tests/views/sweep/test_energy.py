"""A sweep's energy, from made-up records to its screen, tables and columns."""

import pytest

from bench.analysis.energy import lacking_energy
from bench.analysis.sweep import SweepResult
from bench.render.screen import whole
from bench.views.sweep.energy import energy_report, energy_section
from bench.views.sweep.page import sweep_page
from bench.views.sweep.rows import case_rows
from tests.views.energies import powered
from tests.views.runs import HOSTILE, page_markup
from tests.views.summaries import GEMM, PRECOMP, prose, record, shown, summary

THOR = {"VDD_GPU": (20, 0), "VDD_CPU_SOC_MSS": (9, 5), "VIN_SYS_5V0": (6, 5), "VIN": (45, 17)}


def lines(*cases, **fields):
    section = energy_section(SweepResult(summary(*cases, **fields)))
    return " ".join(shown(whole(section)).split())


def network():
    """The choices take 1.5 + 3 × 4 mJ. cuDNN picks the first, and one of 6 mJ for the second."""
    return [
        powered(layer="a"),
        record("heuristic", 100, picks=GEMM, layer="a"),
        powered(time=200, watts=20, layer="b", count=3),
        powered("heuristic", 300, watts=20, picks=PRECOMP, layer="b", count=3),
        record("FFT", 900, layer="b", count=3),
    ]


def test_the_choice_and_the_pick_are_measured_and_once_if_they_run_the_same():
    cases = network()
    assert lacking_energy(cases) == set()
    for case in cases:
        case.energy = None
    assert lacking_energy(cases) == {cases[0].id, cases[2].id, cases[3].id}


def test_an_inference_counts_each_layer_as_often_as_it_occurs():
    assert lines(*network()) == (
        "Energy per inference: 13.5 mJ ± 1.0% at 19.3 W, on VDD_IN (the whole module). "
        "Above the idle 5 W: 10 mJ ± 1.4%. cuDNN's own picks: 19.5 mJ in all (+44%)."
    )


def test_among_several_settings_the_full_answer_names_its_own():
    def report(*cases):
        result = SweepResult(summary(*cases))
        return " ".join(shown(energy_report(result, dict.fromkeys(result.choices, ""))).split())

    half = [powered(layer=layer, precision="fp16") for layer in "ab"]
    assert "At tf32, NCHW, conv+relu+memset: Energy per inference: 13.5 mJ" in report(
        *network(), *half
    )
    assert "At tf32" not in report(*network())


def test_columns_hold_one_iteration_and_follow_the_released_ones():
    rows = case_rows(SweepResult(summary(*network())))
    assert [row["energy_j"] for row in rows] == pytest.approx([1.5e-3, 1.5e-3, 4e-3, 6e-3, None])
    assert rows[2]["energy_above_idle_j"] == pytest.approx(3e-3)
    assert (rows[2]["energy_rails"], rows[2]["power_w"]) == ("VDD_IN", pytest.approx(20))
    assert list(rows[0]).index("energy_rails") > list(rows[0]).index("bench")


def test_a_total_that_lacks_a_layer_says_so_and_why():
    note = "Energy was not measured for 1 case: the worker died."
    cases = [*network(), record(GEMM, 50, layer="lost")]
    text = lines(*cases, notes=[note])
    assert "at least 13.5 mJ" in text
    assert text.endswith(f"The energy lacks 1 of 3 layers: lost. {note}")
    assert "VDD_IN (the whole module), without 1 layer: lost" in prose(*cases)


def test_thor_gives_the_board_and_the_gpu_and_never_their_sum():
    text = lines(powered(rails=THOR, count=7))
    assert "per iteration of block: 4.5 mJ ± 1.0% at 45 W, on VIN (" in text
    assert "On VDD_GPU (the GPU alone): 2 mJ in all. For cuDNN's own picks, add `heuristic`" in text
    full = prose(powered(rails=THOR))
    assert all(f"{rail} (" in full for rail in THOR)


def test_unknown_rails_are_shown_one_by_one_and_stay_text():
    case = powered(rails={HOSTILE: (3, 1), "AUX": (4, 1)})
    assert "no rail here that feeds the GPU" in lines(case)
    assert "on AUX (a part that bench does not know)" in prose(case)
    assert "7 W" not in prose(case)
    assert 'id="energy"' in page_markup(sweep_page(SweepResult(summary(case)), None))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"watts": 4.97}, "-3 µJ ± 7.05 µJ, which is within noise"),
        ({"watts": 4}, "-100 µJ ± 6.4 µJ, so something else was busy at idle"),
        ({"pace": 130}, "block ran over 10% off the timed pace"),
    ],
)
def test_a_doubtful_figure_is_shown_as_measured_with_its_doubt(fields, words):
    assert words in lines(powered(**fields))


def test_a_run_without_energy_says_nothing_of_it():
    assert lines(record(GEMM, 100)) == ""
    assert "nergy" not in prose(record(GEMM, 100))
