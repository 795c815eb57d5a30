"""Tests the reading and writing of a fleet's folder."""

import json

import pytest

from bench.errors import InputError
from bench.store.fleet import is_fleet, read_fleet, read_fleet_runs, write_fleet
from bench.store.reader import read_summary
from bench.store.writer import RunWriter
from tests.views.fleets import absent, board_run, fleet_runs, write_runs


def test_a_record_comes_back_as_it_was_written(tmp_path):
    fleet = fleet_runs(board_run("{{ a }}"), others=[absent("b")], id="7", layers=["stem"]).fleet
    assert not is_fleet(tmp_path)
    write_fleet(tmp_path, fleet)
    assert is_fleet(tmp_path)
    assert read_fleet(tmp_path) == fleet


def test_a_damaged_or_lost_run_costs_only_its_board(tmp_path):
    write_runs(tmp_path, *map(board_run, "abc"), others=[absent("d")])
    (tmp_path / "a/summary.json").write_text('{"format": 1, "cases": [')
    (tmp_path / "b/summary.json").unlink()
    runs = read_fleet_runs(tmp_path)
    assert list(runs.summaries) == ["c"]
    assert list(runs.damaged) == ["a", "b"]
    assert "a/summary.json is damaged" in runs.damaged["a"]


@pytest.mark.parametrize(
    ("boards", "fault"),
    [
        *(([("a", bad)], "not the name of a sub-folder") for bad in ("..", "../b", "/b", "", ".")),
        ([("a", "x"), ("a", "y")], "2 boards have the host 'a'"),
        ([("a", "x"), ("b", "x")], "2 boards have the folder 'x'"),
        ([(1, "x")], "Expected `str`"),
    ],
)
def test_a_record_with_unusable_boards_is_damaged(tmp_path, boards, fault):
    record = {"format": 1, "boards": [{"host": host, "folder": name} for host, name in boards]}
    (tmp_path / "fleet.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=f"fleet.json is damaged.*{fault}"):
        read_fleet(tmp_path)


def test_a_newer_record_asks_for_an_upgrade(tmp_path):
    (tmp_path / "fleet.json").write_text('{"format": 99, "boards": 0}')
    with pytest.raises(InputError, match="Upgrade bench"):
        read_fleet(tmp_path)


def test_the_folders_of_a_shell_loop_are_a_fleet(tmp_path):
    write_runs(tmp_path, *map(board_run, ("agx10", "agx9", "old")))
    (tmp_path / "fleet.json").unlink()
    (tmp_path / "old").rename(tmp_path / ".old")
    (tmp_path / "latest").symlink_to("agx9")
    (tmp_path / "notes").mkdir()
    assert list(read_fleet_runs(tmp_path).summaries) == ["agx9", "agx10"]
    assert not is_fleet(tmp_path / "agx9")


def test_a_fleet_is_neither_read_nor_resumed_as_one_run(tmp_path):
    write_runs(tmp_path, board_run("a"))
    with pytest.raises(InputError, match="Give one board's"):
        read_summary(tmp_path)
    with pytest.raises(InputError, match="is a fleet's record, not a run"):
        read_summary(tmp_path / "fleet.json")
    with pytest.raises(InputError, match="--on and --resume"):
        RunWriter(tmp_path, dict, resume=True)
