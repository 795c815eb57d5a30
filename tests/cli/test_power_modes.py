"""`history` and `compare` on made-up runs of one board in several power modes."""

import json
import shlex

import pytest

from bench.errors import InputError
from tests.analysis.comparison.runs import on_machine, save
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.views.energies import in_mode, network_in, powered
from tests.views.runs import HOSTILE
from tests.views.summaries import GEMM, record


def three_modes(board="nano"):
    """They take 1, 2 and 4 ms, and 30, 24 and 28 mJ. The slowest idles on the least."""
    return [
        network_in("MAXN", 100, board, watts=30, idle=8),
        network_in("15W", 200, board, watts=12, idle=6),
        network_in("7W", 400, board, watts=7, idle=4),
    ]


@pytest.fixture
def history(tmp_path):
    def run(runs, *flags):
        paths = [save(tmp_path / f"{number}.json", each) for number, each in enumerate(runs)]
        result = bench("history", *paths, *flags)
        assert result.exit_code == 0
        return result.stdout

    return run


def prose(text):
    return " ".join(text.split())


def modes(text):
    return json.loads(text)["boards"][0]["power_modes"]


@pytest.mark.parametrize(
    ("deadline", "words"),
    [
        (None, "The fastest power mode is MAXN, at 1 ms. 15W takes the least energy per inference"),
        ("0.5ms", "No power mode here meets 500 µs. The fastest is MAXN, at 1 ms."),
        ("1.5 ms", "MAXN is the most frugal power mode that meets 1.5 ms: 34 mJ"),
        ("3ms", "15W is the most frugal power mode that meets 3 ms: 30 mJ"),
        ("10ms", "7W is the most frugal power mode that meets 10 ms: 52 mJ"),
        ("10ms", "If the board never idles, 15W takes less: 24 mJ per inference."),
    ],
)
def test_the_most_frugal_mode_counts_idling_until_the_deadline(history, deadline, words):
    flags = ("--deadline", deadline) if deadline else ()
    assert words in prose(history(three_modes(), *flags))
    assert words in prose(history(three_modes(), *flags, "--markdown", "-"))


def test_json_has_each_modes_latest_run_with_energy(history):
    later = in_mode("15W", record(GEMM, 150, layer="first"), record(GEMM, 150, layer="rest"))
    runs = [network_in("15W", 900), *three_modes(), later]
    found = modes(history(runs, "--json", "--deadline", "3ms"))
    assert (found["most_frugal"], found["rails"]) == ("15W", ["VDD_IN"])
    columns = ("name", "run", "time_ns", "energy_j", "meets_deadline", "energy_until_deadline_j")
    assert [[mode[column] for column in columns] for mode in found["modes"]] == [
        pytest.approx(row)
        for row in (
            ["MAXN", 1, 1e6, 0.030, True, 0.046],
            ["15W", 2, 2e6, 0.024, True, 0.030],
            ["7W", 3, 4e6, 0.028, False, None],
        )
    ]


def test_a_mode_whose_latest_run_has_no_energy_is_said_to_be_shown_by_an_older_one(history):
    later = in_mode("15W", record(GEMM, 900, layer="first"), record(GEMM, 900, layer="rest"))
    assert "The figures of 15W are not from the latest run" in history([*three_modes(), later])
    assert "not from the latest run" not in history([later, *three_modes()])


def cheap_mode(unranked):
    """A mode that would win if what it lacks were overlooked."""
    run = network_in("odd", 100, watts=2, idle=1)
    if unranked == "other_layers":
        return in_mode("odd", powered(layer="first", watts=2, idle=1))
    if unranked == "other_rails":
        return network_in("odd", 100, rails={"VDD_CPU_GPU_CV": (2, 1)})
    for case in run.cases if unranked == "no_energy" else run.cases[1:]:
        case.energy = None
    return run


@pytest.mark.parametrize("unranked", ["other_layers", "other_rails", "no_energy", "partial_energy"])
def test_a_mode_whose_total_is_unlike_the_others_is_named_and_never_wins(history, unranked):
    runs = [*three_modes(), cheap_mode(unranked)]
    found = modes(history(runs, "--json", "--deadline", "3ms"))
    assert found["most_frugal"] == "15W"
    assert {mode["name"]: mode["unranked"] for mode in found["modes"]}["odd"] == unranked
    assert "Not ranked: odd, since" in history(runs, "--deadline", "3ms")


def test_ties_a_changed_pace_and_other_differences_are_said(history):
    other = on_machine(network_in("25W", 200, watts=12.05, idle=6), cudnn="9.9.0")
    hot = network_in("hot", 100, watts=40, pace=150)
    text = prose(history([*three_modes(), other, hot]))
    assert "Within noise of that: 25W." in text
    assert "The figures of hot are doubtful" in text
    assert "The runs differ in more than their mode: cuDNN." in text


def test_one_mode_is_shown_only_for_a_deadline_and_needs_no_energy_to_meet_it(history):
    runs = [cheap_mode("no_energy")] * 2
    assert modes(history(runs, "--json")) is None
    assert "2 ms is met in odd, with no energy" in history(runs, "--deadline", "2ms")


def test_a_lone_mode_is_not_called_the_most_frugal(history):
    text = prose(history(three_modes()[:1], "--deadline", "3ms"))
    assert "The only power mode here meets 3 ms: 46 mJ" in text


def test_the_screen_does_not_repeat_a_change_of_mode_as_steps_totals_or_a_wrong_order(history):
    runs = three_modes()
    runs[0].started = "2025-06-01T00:00:00Z"
    text = prose(history(runs))
    assert "the power mode changed at runs 2 and 3" in text
    for noise in ("Steps", "Total with", "No clear change", "goes backwards", "different boards"):
        assert noise not in text
    assert "Run 1 → 2: power mode MAXN → 15W" in history(runs, "--full")


def test_a_step_within_one_mode_stays_on_the_screen(history):
    text = history([*three_modes(), network_in("7W", 800)])
    assert "Run 3 → 4" in text
    assert "Run 2 → 3" not in text


@pytest.mark.parametrize("deadline", ["8", "soon", "0", "-1ms"])
def test_a_bad_deadline_is_refused(history, deadline):
    with pytest.raises(InputError, match="--deadline: "):
        history(three_modes(), "--deadline", deadline)


def test_many_boards_still_fit_one_screen(history):
    runs = [run for number in range(30) for run in three_modes(f"nano-{number}")]
    lines = history(runs, "--deadline", "3ms").splitlines()
    assert len(lines) <= 50
    assert lines[2].startswith("On nano-0: 15W is the most frugal")


def test_compare_refuses_two_modes_and_gives_the_command_that_sets_them_side_by_side(tmp_path):
    fast, slow, _ = (save(tmp_path / f"{n} $x.json", run) for n, run in enumerate(three_modes()))
    result = bench("compare", slow, fast)
    assert result.exit_code == 1
    words = shlex.split(result.stdout.replace("\\\n", "").rpartition("Power modes")[2])
    shown = bench(*words[words.index("history") :]).stdout
    assert "15W takes the least energy" in prose(shown)
    assert "compare " not in shown


def test_the_page_charts_energy_against_time(history, browser, tmp_path):
    path = tmp_path / "page.html"
    history([*three_modes(), network_in(HOSTILE, 300)], "--deadline", "3ms", "--html", path)
    with Tab(browser, path) as tab:
        traces = tab.page.evaluate("document.querySelector('#modes-0 .chart').data")
        assert traces[0]["x"] == pytest.approx([1, 2, 3, 4])
        assert traces[0]["y"] == pytest.approx([30, 24, 45, 28])
        assert traces[2]["y"] == pytest.approx([46, 30, 45])
        assert tab.problems == []


def test_a_run_with_energy_and_no_recorded_mode_is_not_left_out(history):
    unnamed, named, _ = three_modes()
    del unnamed.environment["power_mode"]
    text = prose(history([unnamed, named], "--deadline", "1.5ms"))
    assert "unknown mode is the most frugal power mode that meets 1.5 ms" in text
