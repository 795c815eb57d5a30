"""Tests the joining of a split sweep's shares into one run."""

import errno
import os

import pytest
from msgspec.structs import replace

import bench
from bench.errors import InputError
from bench.model.peaks import Arithmetic, Bandwidth, Peaks
from bench.model.summary import TraceRecord
from bench.store.archive import launch_file, read_case_timeline
from bench.store.joining import join_runs, save_joined_run
from bench.store.reader import read_summary
from tests.views.fleets import LAYERS, absent, board_run, fleet_runs
from tests.views.runs import write_run
from tests.views.summaries import on_graph


def share(host, *layers, **fields):
    return board_run(host, layers={name: LAYERS[name] for name in layers}, **fields)


def split(*shares, **fields):
    return fleet_runs(*shares, split=True, layers=list(LAYERS), **fields)


def test_cases_come_in_the_configs_order_and_name_their_board():
    joined = join_runs(split(share("a", "stem", "head"), share("b", "block")))
    timed = [(record.layer, record.timed_on) for record in joined.cases[::2]]
    assert timed == [("stem", "a"), ("block", "b"), ("head", "a")]
    assert (joined.complete, joined.format, joined.board) == (True, 1, "SIMULATED Orin")


def test_a_new_axis_on_any_board_raises_the_format():
    second = replace(share("b", "block"), cases=[on_graph("heuristic", 100)])
    assert join_runs(split(share("a", "stem", "head"), second)).format == 2


def test_an_unfinished_share_leaves_the_whole_unfinished():
    assert not join_runs(
        split(share("a", "stem", "head"), share("b", "block", complete=False))
    ).complete


def test_the_layers_of_an_absent_board_are_named():
    joined = join_runs(split(share("a", "stem"), others=[absent("b", layers=["block", "head"])]))
    assert not joined.complete
    assert joined.warnings == [
        "Every total and table lacks 2 layers, from the share of b: block and head."
    ]


def test_warnings_name_their_boards_and_only_agreed_facts_stay():
    first = share("a", "stem", "head", warnings=["Hot."], notes=["No trace."])
    second = share("b", "block", notes=["No trace."])
    first.environment |= {"python": "3.10", "variables": ["CUDA_X=1", "CUDA_VISIBLE_DEVICES=0"]}
    second.environment |= {"python": "3.12", "variables": ["CUDA_X=1", "CUDA_VISIBLE_DEVICES=1"]}
    joined = join_runs(split(first, second))
    assert (joined.warnings, joined.notes) == (["Hot. (On a.)"], ["No trace. (On a and b.)"])
    assert (joined.environment["python"], joined.environment["variables"]) == (None, ["CUDA_X=1"])


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"machine": {"power_mode": "15W"}}, "power mode: MAXN on a; 15W on b"),
        ({"method": 1}, "method: 2 on a; 1 on b"),
        ({"cudnns": {"9.3.0": {}, "9.8.0": {}}}, "cudnn"),
    ],
)
def test_unlike_runs_are_refused(fields, fault):
    with pytest.raises(InputError, match=fault):
        join_runs(split(share("a", "stem"), share("b", "block", **fields)))


def test_a_layer_that_two_boards_hold_is_refused():
    with pytest.raises(InputError, match="'a' and 'b' both hold a case of 'stem'"):
        join_runs(split(share("a", "stem"), share("b", "stem")))


def test_the_peaks_are_the_highest_of_any_board_at_every_precision():
    def peaks(gbps, launch_ns, **tflops):
        rates = [Arithmetic(precision=name, tflops=rate) for name, rate in tflops.items()]
        copy = Bandwidth(gbps=gbps, buffer_bytes=1)
        return Peaks(launch_ns=launch_ns, memory=copy, arithmetic=rates)

    first = share("a", "stem", peaks=peaks(100, 3, tf32=9))
    second = share("b", "block", peaks=peaks(101, 2, tf32=8, fp16=20))
    joined = join_runs(split(share("c", "head"), first, second))
    assert joined.peaks == peaks(101, 2, tf32=9, fp16=20)


@pytest.mark.parametrize("has_links", [True, False])
def test_launches_and_traces_come_along_and_follow_a_resumed_board(
    tmp_path, monkeypatch, has_links
):
    def no_links(*_):
        raise OSError(errno.EPERM, "no links here")

    if not has_links:
        monkeypatch.setattr(os, "link", no_links)
    shares = share("a", "stem", "head"), share("b", "block")
    traced = shares[1].cases[0]
    traced.trace = TraceRecord(iterations=40)
    for each in shares:
        write_run(tmp_path / each.board, each, count=6)
    runs = split(*shares)
    save_joined_run(tmp_path, runs.fleet, join_runs(runs))

    assert read_summary(tmp_path) == join_runs(runs)
    assert len(bench.load_launches(tmp_path)) == 6 * 5 * 6
    assert len(read_case_timeline(tmp_path, traced.id).ops)
    own, joined = (launch_file(run, traced.id, 0) for run in (tmp_path / "b", tmp_path))
    assert own.samefile(joined) is has_links

    own.unlink()
    own.write_bytes(b"measured again")
    save_joined_run(tmp_path, runs.fleet, join_runs(runs))
    assert joined.read_bytes() == b"measured again"
