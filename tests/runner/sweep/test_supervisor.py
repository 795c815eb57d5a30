"""The rules of docs/method.md for the supervisor, against a scripted worker."""

from itertools import count

import numpy as np
import pytest

from bench.board.board import open_board
from bench.check.reference import ReferenceSample
from bench.importers.load import load_plan
from bench.model.candidate import Algorithm
from bench.model.records import new_record
from bench.model.summary import OutputError, Pass, PassRecord, Repeat, Resolved, Status, Summary
from bench.runner import messages, process, resume
from bench.runner.cases import CaseRunner
from bench.runner.messages import ChosenAlgorithm, Chunk, Ended, Probed, Ready, Timed
from bench.runner.sweep import probe_and_time
from bench.store.reader import read_summary
from bench.store.writer import RunWriter
from tests.product import LAYER

LAYERS = [LAYER | {"name": name} for name in "abcdefgh"]
RIGHT, WRONG = (OutputError(error, error, 1e-3, 1e-3, 9) for error in (0.0, 1.0))


class Script:
    """Stands in for every worker process, and keeps what each was asked."""

    def __init__(self, product, monkeypatch):
        self.asked = []  # the worker's number, its variables and the request
        self.answer = lambda request: None  # a test's own answer, where it has one
        self.sampled_only = False
        self._product = product
        numbers, script = count(), self

        class Worker:
            def __init__(self, env):
                self.number, self.env = next(numbers), env

            def ask(self, request, timeout_ns):
                script.asked.append((self.number, self.env, request))
                return script.answer(request) or script.usual_answer(request)

            def close(self):
                pass

        monkeypatch.setattr(process, "WorkerProcess", Worker)

    def usual_answer(self, request):
        match request:
            case messages.Probe(case, limit_bytes, pinned):
                found = Resolved(Algorithm.GEMM, case.precision.math)
                choice = pinned or ChosenAlgorithm(found, 100, limit_bytes)
                checked = np.arange(1 if self.sampled_only else np.prod(case.geometry.output))
                ready = Ready(case, choice, Chunk(8), ReferenceSample(checked, checked))
                return Probed(
                    resolved=choice.resolved,
                    required_bytes=choice.required_bytes,
                    given_bytes=choice.given_bytes,
                    kernels=["kernel"],
                    ready=ready,
                )
            case messages.Time(ready):
                return timed(ready.choice.given_bytes)
            case messages.ColdStart(ready):
                return messages.ColdStarted(5.0, ready.choice.given_bytes)
            case messages.CheckWholeOutput():
                return RIGHT
            case messages.FreeWorkspace():
                return True
        return "a GPU"

    def sweep(self, clocks_locked=None, **settings):
        """Runs the stages, or goes on with them, and returns the rows by layer."""
        cases = load_plan(str(self._product.config(**{"layers": LAYERS} | settings))).cases
        self.asked.clear()
        with (
            RunWriter(self._product.out, lambda _: {}, resume=True) as run,
            open_board(None, self._product.folder) as board,
        ):
            environment = {"clocks_locked": clocks_locked}
            new = Summary(environment=environment, cases=[new_record(case) for case in cases])
            resume.reopen_killed_cases(run.earlier or new)
            run.begin(run.earlier or new)
            probe_and_time(CaseRunner(run.summary.cases, (), run, board), cases, run)
        return {record.layer: record for record in read_summary(self._product.out).cases}

    def layers(self, kind):
        """For each worker that got such requests, their layers in order."""
        by_worker = {}
        for number, _, request in self.asked:
            if isinstance(request, kind):
                by_worker[number] = by_worker.get(number, "") + layer_of(request)
        return list(by_worker.values())


def layer_of(request):
    return getattr(request, "ready", request).case.layer


def timed(given_bytes):
    repeat = Repeat(workspace_given_bytes=given_bytes, passes={Pass.GRAPH: PassRecord()})
    return Timed(repeat, {"step": np.zeros(1, np.int64)}, None)


def when(kind, layer, answer, *, time=1):
    """Gives this answer to that layer's request of this kind, the first or a later time."""
    seen = count(1)

    def script(request):
        if isinstance(request, kind) and layer_of(request) == layer and next(seen) == time:
            if isinstance(answer, BaseException):
                raise answer
            return answer
        return None

    return script


@pytest.fixture
def script(product, monkeypatch):
    return Script(product, monkeypatch)


def test_each_round_has_its_own_process_and_its_own_seeded_order(script, product):
    script.sweep(repeats=4)
    rounds = script.layers(messages.Time)
    assert ["".join(sorted(each)) for each in rounds] == ["abcdefgh"] * 4
    assert len({*rounds, "abcdefgh"}) == 5
    product.out = product.folder / "again"
    script.sweep(repeats=4)
    assert script.layers(messages.Time) == rounds


def test_all_cases_are_probed_and_checked_whole_before_any_is_timed(script):
    script.sampled_only = True
    script.answer = when(messages.CheckWholeOutput, "c", WRONG)
    rows = script.sweep()
    kinds = [type(each).__name__ for *_, each in script.asked if type(each) is not messages.Start]
    assert kinds == ["Probe"] * 8 + ["CheckWholeOutput"] * 8 + ["Time"] * 7
    assert (rows["c"].status, rows["c"].repeats) == (Status.WRONG, [])


def test_each_set_of_variables_has_workers_of_its_own(script):
    script.sweep(env={"CUDA_MODULE_LOADING": ["LAZY", "EAGER"]})
    for _, env, request in script.asked:
        if not isinstance(request, messages.Start):
            assert env == dict(getattr(request, "ready", request).case.env)
    assert len(script.layers(messages.Time)) == 2


def test_every_cold_start_has_a_fresh_process(script):
    rows = script.sweep(cold_start=True, repeats=2)
    cold = {number for number, _, each in script.asked if isinstance(each, messages.ColdStart)}
    others = {number for number, _, each in script.asked if isinstance(each, messages.Time)}
    assert (len(cold), cold & others) == (16, set())
    kinds = " ".join(type(each).__name__ for *_, each in script.asked)
    assert kinds.count("Time FreeWorkspace Start ColdStart") == 16  # Two may not fit at once.
    assert [repeat.cold_ns for repeat in rows["a"].repeats] == [5, 5]


@pytest.mark.parametrize(
    ("status", "workers"),
    [
        *((name, 2) for name in ("wrong", "failed", "crashed", "timeout", "out_of_memory")),
        *((name, 1) for name in ("unsupported", "over_limit")),
    ],
)
def test_a_worker_is_replaced_only_after_a_case_that_may_have_spoilt_it(script, status, workers):
    script.answer = when(messages.Probe, "c", Probed(Status(status), "why"))
    rows = script.sweep()
    assert len(script.layers(messages.Probe)) == workers
    assert (rows.pop("c").status.value, {row.status for row in rows.values()}) == (status, {"ok"})


def test_a_case_that_goes_wrong_keeps_its_repeats_and_gets_no_more(script):
    script.answer = when(messages.Time, "c", Ended(Status.FAILED, "why"), time=2)
    rows = script.sweep(repeats=3)
    assert (rows["c"].status, len(rows["c"].repeats), len(rows["d"].repeats)) == ("failed", 1, 3)
    assert "".join(script.layers(messages.Time)).count("c") == 2


@pytest.mark.parametrize(("locked", "moves"), [(False, True), (True, False), (None, False)])
def test_workers_are_told_of_clocks_that_are_known_to_move(script, locked, moves):
    script.sweep(clocks_locked=locked)
    told = {each.clock_moves for *_, each in script.asked if isinstance(each, messages.Time)}
    assert told == {moves}


def test_a_resumed_run_measures_only_what_is_missing_and_with_the_same_choice(script):
    script.answer = when(messages.Time, "c", KeyboardInterrupt(), time=2)
    with pytest.raises(KeyboardInterrupt):
        script.sweep(repeats=2)
    finished = script.layers(messages.Time)[1][:-1]
    rows = script.sweep(repeats=2)
    assert sorted(finished + "".join(script.layers(messages.Time))) == list("abcdefgh")
    assert {len(row.repeats) for row in rows.values()} == {2}
    assert all(each.pinned for *_, each in script.asked if isinstance(each, messages.Probe))


def test_a_case_killed_from_outside_goes_on_from_the_repeats_that_it_had(script):
    script.answer = when(messages.Time, "c", Ended(Status.CRASHED, "why", "SIGTERM"), time=2)
    assert script.sweep(repeats=3)["c"].killed_by == "SIGTERM"
    row = script.sweep(repeats=3)["c"]
    assert (row.status, row.reason, len(row.repeats)) == (Status.OK, None, 3)
    assert script.layers(messages.Time) == ["c", "c"]


def test_once_a_case_has_had_less_workspace_it_asks_for_no_more(script):
    script.answer = when(messages.Time, "c", timed(4096), time=2)
    row = script.sweep(repeats=3, workspace="8KiB")["c"]
    assert [repeat.workspace_given_bytes for repeat in row.repeats] == [8192, 4096, 4096]
    assert row.workspace_given_bytes == 4096


def test_a_worker_is_replaced_after_a_failed_capture(script):
    answer = timed(None)
    answer.repeat.passes[Pass.GRAPH].reason = "capture failed"
    script.answer = lambda request: answer if isinstance(request, messages.Time) else None
    script.sweep()
    assert len(script.layers(messages.Time)) == len(LAYERS)
