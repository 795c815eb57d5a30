"""Tests `bench compare` on two fleets."""

import json
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from bench.errors import InputError
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.cli.test_fleet_report import words, write_split
from tests.views.fleets import absent, board_run, write_runs
from tests.views.runs import HOSTILE

UPGRADED = {"cudnn": "9.8.0"}


@pytest.fixture
def old(tmp_path):
    return write_runs(tmp_path / "old", board_run("a"), board_run("b", 2))


def boards(*arguments):
    """The exit status, and each board's pairing and whether it passed."""
    shown = bench("compare", *arguments, "--json")
    data = json.loads(shown.stdout)
    assert data["passed"] is (shown.exit_code == 0)
    return shown.exit_code, {b["host"]: (b["pairing"], b["passed"]) for b in data["boards"]}


def test_boards_are_paired_by_name_and_one_regression_fails(old, tmp_path):
    same = write_runs(tmp_path / "same", board_run("b", 2), board_run("a"))
    assert boards(old, same) == (0, {"a": ("compared", True), "b": ("compared", True)})

    new = write_runs(tmp_path / "new", board_run("b", 2), board_run("a", 1.2, machine=UPGRADED))
    assert boards(old, new) == (1, {"a": ("compared", False), "b": ("compared", True)})
    text = words("compare", old, new, "--gate", "used")
    for fact in (
        "FAIL: of 2 boards, 1 regressed",
        "On a: cuDNN 9.3.0 → 9.8.0.",
        "a FAIL: 3 slower 1.1 ms 1.32 ms +20% (slower) b PASS",
        "- block IMPLICIT_GEMM is slower on a: stream 200 µs → 240 µs",
        f"compare {old}/a {new}/a --gate used",
    ):
        assert fact in text


def test_a_board_that_was_too_noisy_is_not_called_incomparable(old, tmp_path):
    new = write_runs(tmp_path / "new", board_run("a", noise=0.2), board_run("b", 2))
    assert "FAIL: of 2 boards, 1 mostly inconclusive" in words("compare", old, new)


def test_the_policys_flags_apply_to_every_board(old, tmp_path):
    new = write_runs(tmp_path / "new", board_run("a", 1.2), board_run("b", 2))
    assert boards(old, new, "--threshold", "30")[0] == 0
    accepted = tmp_path / "accepted.txt"
    accepted.write_text("slower IMPLICIT\nlost stem\n")
    text = words("compare", old, new, "--accept", accepted)
    assert text.startswith("PASS")
    assert "'lost stem' excuses no case" in text
    assert "'slower IMPLICIT' excuses" not in text


def test_only_passes_over_a_board_without_such_cases(tmp_path):
    folder = write_runs(tmp_path / "f", board_run("a"), board_run("b", layers={"neck": (9, 1)}))
    found = {"a": ("compared", True), "b": ("skipped", True)}
    assert boards(folder, folder, "--only", "stem") == (0, found)
    with pytest.raises(InputError, match="matches no case"):
        boards(folder, folder, "--only", "nothing")


def test_a_missing_board_fails_as_a_missing_case_does_and_a_new_one_does_not(old, tmp_path):
    more = write_runs(tmp_path / "more", board_run("a"), board_run("b", 2), board_run("c"))
    assert boards(old, more)[0] == 0
    assert "c: The old fleet has no such board." in words("compare", old, more)
    assert boards(more, old)[1]["c"] == ("missing", False)

    down = write_runs(tmp_path / "down", board_run("a"), others=[absent("b")])
    assert "b: The new fleet has no run of it: unreachable." in words("compare", old, down)
    assert (boards(old, down)[0], boards(old, down, "--fail-on", "slower")[0]) == (1, 0)


def test_fleets_with_no_board_in_common_fail(old, tmp_path):
    other = write_runs(tmp_path / "other", board_run("z"))
    shown = bench("compare", old, other, "--fail-on", "none", "--junit", "-")
    assert shown.exit_code == 1
    assert "no board could be compared" in ElementTree.fromstring(shown.stdout).findtext(
        ".//failure"
    )


@pytest.mark.parametrize("machine", [None, {"device": "Orin"}, {"power_mode": "15W"}])
def test_a_board_that_cannot_be_compared_costs_only_itself(old, tmp_path, machine):
    new = write_runs(tmp_path / "new", board_run("a", machine=machine or {}), board_run("b", 2))
    if machine is None:
        (new / "a/summary.json").write_text("{")
    status, found = boards(old, new, "--fail-on", "none")
    assert (status, found["a"][1], found["b"]) == (1, False, ("compared", True))
    assert "1 cannot be compared" in words("compare", old, new)


def test_the_boards_share_the_rate_of_false_alarms(tmp_path):
    def write(name, scale, count):
        runs = (
            board_run(f"b{n}", 1 if n else scale, layers={"stem": (9, 1)}) for n in range(count)
        )
        return write_runs(tmp_path / name, *runs)

    def verdict(count):
        old, new = write(f"old{count}", 1, count), write(f"new{count}", 1.038, count)
        worst = json.loads(bench("compare", old, new, "--json").stdout)["boards"][0]
        return worst["comparison"]["cases"][0]["verdict"]

    assert (verdict(1), verdict(60)) == ("slower", "inconclusive")


def test_many_failing_boards_fit_one_screen(tmp_path):
    names = [f"{'rack' * 20}-{n}" for n in range(30)]
    old = write_runs(tmp_path / "old", *map(board_run, names))
    runs = [board_run(name, 1.3, warnings=[name * 9]) for name in names[:20]]
    gone = [absent(name, reason=name * 9) for name in names[20:]]
    lines = bench(
        "compare", old, write_runs(tmp_path / "new", *runs, others=gone)
    ).stdout.splitlines()
    assert len(lines) <= 50
    assert max(cell_len(line) for line in lines if str(tmp_path) not in line) <= 100
    assert lines[0] == "FAIL: of 30 boards, 20 regressed, 10 missing"


def test_the_files_say_what_the_screen_does(tmp_path, browser):
    old = write_runs(tmp_path / "old", board_run(HOSTILE), board_run("b"), board_run("c"))
    new = write_runs(tmp_path / "new", board_run(HOSTILE, 1.2), board_run("b"))
    page, junit, markdown = (tmp_path / name for name in ("c.html", "c.xml", "c.md"))
    bench("compare", old, new, "--html", page, "--junit", junit, "--markdown", markdown)
    failures = {
        suite.get("name"): suite.get("failures") for suite in ElementTree.parse(junit).getroot()
    }
    assert failures == {HOSTILE: "6", "b": "0", "c": "1"}
    assert markdown.read_text().startswith("# FAIL: of 3 boards, 1 regressed, 1 missing")
    with Tab(browser, page) as tab:
        assert "1.20×" in tab.page.locator("#ratios").inner_text()
        assert HOSTILE in tab.page.locator("#table").inner_text()


def test_split_fleets_compare_as_runs_once_they_are_joined(tmp_path):
    old, new = write_split(tmp_path / "old"), write_split(tmp_path / "new", scale=1.2)
    with pytest.raises(InputError, match="have not been joined"):
        bench("compare", old, new)
    for folder in (old, new):
        bench("report", folder)
    data = json.loads(bench("compare", old, new, "--json").stdout)
    assert (data["counts"]["slower"], data["blockers"]) == (6, [])


def test_a_fleet_is_not_compared_with_one_run(old):
    with pytest.raises(
        InputError, match=f"only with another such folder.* compare {old}/b {old}/a"
    ):
        bench("compare", old / "b", old)
