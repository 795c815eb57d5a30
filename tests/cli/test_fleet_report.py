"""Tests what `report`, `history` and `load_cases` make of a fleet's folder."""

import json
import shutil

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

import bench as api
from bench.cli.fleet_report import open_fleet, show_fleet
from bench.errors import InputError
from bench.model.fleet import BoardState
from bench.model.summary import Status, Summary
from bench.store.reader import decode_summary, read_summary
from bench.store.writer import encode_summary
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.views.fleets import LAYERS, absent, board_run, write_runs
from tests.views.runs import HOSTILE, page_data, page_markup
from tests.views.summaries import GEMM, record


def words(*arguments):
    return " ".join(bench(*arguments).stdout.replace("\\\n", "").split())


@pytest.fixture
def fleet(tmp_path):
    nano = board_run("nano", 3, precomp=0.8, machine={"power_mode": "15W"}, warnings=["Hot."])
    runs = board_run("agx-1"), board_run("agx-2", 1.2), nano
    return write_runs(tmp_path / "fleet", *runs, others=[absent("agx-9")])


def write_split(folder, *others, scale=1.0):
    shares = [
        board_run(host, scale, layers={name: LAYERS[name] for name in names})
        for host, names in (("a", ["stem", "head"]), ("b", ["block"]))
    ][: 2 - len(others)]
    return write_runs(folder, *shares, others=others, split=True, layers=list(LAYERS))


def test_the_screen_names_absent_boards_first_and_then_gives_the_answer(fleet):
    text = words("report", fleet)
    order = [
        "agx-9: unreachable. No route to host.",
        "5 convolutions (tf32, NCHW, conv+relu+memset): 1.1 ms",
        "agx-2 takes 20% longer than its twin agx-1",
        "nano 15W 2.64 ms",
        "block nano IMPLICIT_PRECOMP_GEMM costs +25%",
        "Warning, on nano: Hot.",
        f"sweep {fleet} --on INVENTORY --resume",
        f"report {fleet}/agx-2",
    ]
    places = [text.index(each) for each in order]
    assert places == sorted(places)
    assert len(page_data((fleet / "report.html").read_bytes())["totals"][0]["boards"]) == 3


def test_a_twin_that_cannot_be_judged_gets_the_remedy_that_fits(tmp_path):
    busy, brief = board_run("a"), board_run("a")
    for case in busy.cases:
        case.repeats[1:] = [replace(repeat, disturbed=True) for repeat in case.repeats[1:]]
    for case in brief.cases:
        del case.repeats[1:]
    on_busy, on_brief = (
        words("report", write_runs(tmp_path / str(number), run, board_run("b", 1.2, noise=0.1)))
        for number, run in enumerate((busy, brief))
    )
    assert "Too few undisturbed repeats to judge b" in on_busy
    assert "repeats=3" not in on_busy
    assert "Too few repeats to judge b. Sweep with --set repeats=3." in on_brief


def test_a_long_reason_is_cut_at_a_word_so_that_no_command_is_garbled(tmp_path):
    gone = absent("a", BoardState.NOT_READY, "Run apt install nvidia-jetpack. " * 20)
    text = words("report", write_runs(tmp_path / "f", others=[gone]))
    shown = text.partition("did not finish. a: not ready.")[2].partition("... (see --full)")[0]
    assert set(shown.split()) == {"Run", "apt", "install", "nvidia-jetpack."}


def test_the_sweep_gives_its_own_command_to_resume(fleet, capsys):
    resume = "bench sweep x --on a,b --resume"
    show_fleet(fleet, open_fleet(fleet), json=False, full=True, resume_command=resume)
    assert "bench sweep x --on a,b --resume" in capsys.readouterr().out


def test_in_a_shell_loops_folder_only_a_page_of_benchs_is_replaced(fleet):
    (fleet / "fleet.json").unlink()
    assert [bench("report", fleet).stderr for _ in range(2)] == ["", ""]
    (fleet / "report.html").write_text("<!doctype html>Mine")
    assert "report.html was not written" in bench("report", fleet).stderr
    assert (fleet / "report.html").read_text() == "<!doctype html>Mine"


def test_a_fleet_from_which_nothing_came_back_still_has_a_screen(tmp_path):
    for split in (False, True):
        folder = write_runs(tmp_path / str(split), others=[absent("a")], split=split)
        assert "a: unreachable. No route to host. There is no total" in words("report", folder)


def test_two_hundred_boards_with_long_names_fit_one_screen(tmp_path):
    def run(n):
        machine = {"power_mode": f"mode {n % 9} " + "x" * 60}
        made = board_run(f"{'rack' * 20}-{n}", 1.3 if n % 13 == 0 else 1, machine=machine)
        made.cases += [record(GEMM, 9, layer=name, precision="fp16") for name in LAYERS]
        made.warnings = [f"Warning {n}. " * 50]
        return made

    others = [absent(f"gone-{n}", BoardState.FAILED, f"Reason {n}. " * 60) for n in range(50)]
    runs = [*map(run, range(149)), board_run("odd", precomp=0.5)]
    folder = write_runs(tmp_path / "f", *runs, others=others)
    lines = bench("report", folder).stdout.splitlines()
    assert len(lines) <= 50
    assert max(cell_len(line) for line in lines if str(tmp_path) not in line) <= 100
    for fact in ("50 of 200 boards did not finish", "convolutions", "longer than", "--resume"):
        assert fact in " ".join(lines)
    assert "gone-49" in bench("report", folder, "--full").stdout


def test_json_has_every_board_total_and_difference(fleet):
    data = json.loads(bench("report", fleet / "fleet.json", "--json").stdout)
    boards = {board["host"]: board for board in data["boards"]}
    assert (data["complete"], boards["agx-9"]["state"]) == (False, "unreachable")
    assert boards["agx-2"]["twins"]["outcome"] == "slower"
    assert data["totals"][0]["boards"][0]["total_ns"] == pytest.approx(1.1e6, rel=0.01)
    assert data["differences"][0]["choices"][1]["hosts"] == ["nano"]


def test_reports_flags_narrow_a_fleet_or_point_to_one_board(fleet, tmp_path):
    page = tmp_path / "stem.html"
    assert "1 convolution (" in words("report", fleet, "--only", "stem", "--html", page)
    assert "--workspace 0 rules out" in words("report", fleet, "--workspace", "0")
    assert page.exists()
    assert not (fleet / "report.html").exists()
    assert bench("report", fleet, "--markdown", "-").stdout.startswith("# example on 4 boards")
    with pytest.raises(InputError, match=f"report {fleet}/agx-1"):
        bench("report", fleet, "--choices", tmp_path / "choices.h")
    with pytest.raises(InputError, match="is a fleet's record, and is not overwritten"):
        bench("report", fleet, "--markdown", fleet / "fleet.json")


def test_history_and_load_cases_take_each_board(fleet):
    shown = bench("history", fleet, "--json")
    assert [board["name"] for board in json.loads(shown.stdout)["boards"]] == [
        "agx-1",
        "agx-2",
        "nano",
    ]
    assert "fleet.json" not in shown.stderr
    cases = api.load_cases(fleet)
    assert dict(zip(cases["board"], cases["run"], strict=True))["nano"] == str(fleet / "nano")


def test_history_takes_a_plan_for_no_run(fleet):
    pending = replace(record(), status=Status.PENDING, repeats=[])
    (fleet / "plan.json").write_bytes(encode_summary(Summary(cases=[pending])))
    shown = bench("history", fleet, "--json")
    assert len(json.loads(shown.stdout)["boards"]) == 3
    assert "plan.json" not in shown.output
    with pytest.raises(InputError, match="is a plan"):
        bench("history", fleet / "plan.json")


def test_history_counts_a_split_fleet_once_before_and_after_it_is_joined(tmp_path):
    def run_names(folder):
        boards = json.loads(bench("history", folder, "--json").stdout)["boards"]
        return [run["name"] for board in boards for run in board["runs"]]

    folder = write_split(tmp_path / "f")
    assert run_names(tmp_path) == ["f/a", "f/b"]
    bench("report", folder)
    assert run_names(tmp_path) == ["f"]
    assert run_names(folder) == [str(folder)]


def test_a_split_fleets_page_names_its_boards(tmp_path):
    folder = write_split(tmp_path / "f")
    bench("report", folder)
    assert "Timed on a and b." in (folder / "report.html").read_text()


def test_a_split_fleet_is_joined_again_once_it_is_resumed(tmp_path, capsys):
    folder = write_split(tmp_path / "f", absent("b", layers=["block"]))
    text = words("report", folder)
    assert "b: unreachable. No route to host. No total includes its share" in text
    assert "lacks 1 layer, from the share of b: block" in text
    assert f"sweep {folder} --on INVENTORY --resume" in text

    write_split(folder)
    show_fleet(folder, open_fleet(folder), json=True, full=False)
    printed = capsys.readouterr().out
    assert decode_summary(printed.encode(), "stdout") == read_summary(folder)
    assert [board["state"] for board in json.loads(printed)["boards"]] == ["done", "done"]
    assert {"summary.md", "summary.csv", "report.html"} <= {each.name for each in folder.iterdir()}
    assert "Split among 2 boards: a and b. 5 convolutions take 1.1 ms" in words("report", folder)
    assert list(api.load_cases(folder)["board"][::2]) == ["a", "b", "a"]


def test_a_joined_run_outlives_the_runs_that_it_was_made_from(tmp_path):
    folder = write_split(tmp_path / "f")
    bench("report", folder)
    shutil.rmtree(folder / "b")
    assert "would lose the cases of b" in bench("report", folder).stderr
    assert len(read_summary(folder).cases) == 6


def test_names_stay_text_on_the_screen_and_on_the_page(tmp_path, browser):
    runs = [
        board_run(f"{HOSTILE}\x1b[2J{{0}}{n}", scale, label=HOSTILE, machine={"power_mode": mode})
        for n, (scale, mode) in enumerate(((1, HOSTILE), (1.2, HOSTILE), (2, "15W")))
    ]
    for run in runs:
        run.cases += [record(GEMM, 9, layer=name, precision="fp16") for name in LAYERS]
    folder = write_runs(tmp_path / "f", *runs, others=[absent("x", reason=HOSTILE + "\x1b[2J")])
    assert "\x1b" not in bench("report", folder).stdout + bench("report", folder, "--full").stdout
    assert "<img" not in page_markup((folder / "report.html").read_bytes())
    with Tab(browser, folder / "report.html") as tab:
        assert tab.page.locator("figure:not(.empty) .main-svg").count() >= 3
        assert "<img src=x" in tab.page.locator("#bars").inner_text()
        tab.page.select_option("#setting", "1")
        assert "fp16" in tab.page.locator(".setting:visible h3").inner_text()
