"""Tests how `CaseRunner` pairs cases with workers, and when it closes them."""

from contextlib import suppress
from dataclasses import replace

import pytest

from bench.importers.load import load_plan
from bench.model.records import new_record
from bench.runner import process
from bench.runner.cases import CaseRunner
from bench.runner.messages import FreeWorkspace
from tests.product import LAYER


@pytest.fixture
def running(monkeypatch):
    """The variables of each worker process that has been started and not closed."""
    running = []

    class Process:
        def __init__(self, env):
            self.env = env
            running.append(env)

        def ask(self, request, timeout_ns):
            return True

        def close(self):
            running.remove(self.env)

    monkeypatch.setattr(process, "WorkerProcess", Process)
    return running


@pytest.fixture
def cases(product):
    """Three cases, of which the second has a variable of its own."""
    config = product.config(layers=[LAYER | {"name": name} for name in "abc"])
    a, b, c = {case.layer: case for case in load_plan(str(config)).cases}.values()
    return [a, replace(b, env=(("OWN", "1"),)), c]


def test_each_group_has_the_only_running_worker(cases, running):
    seen = []
    with CaseRunner(map(new_record, cases)).cases_with_workers(cases, (("ALL", "2"),)) as pairs:
        for worker, case in pairs:
            worker.ask(FreeWorkspace(), 1)
            seen.append((case.layer, list(running)))
    shared, own = {"ALL": "2"}, {"OWN": "1", "ALL": "2"}
    assert seen == [("a", [shared]), ("c", [shared]), ("b", [own])]
    assert not running


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
def test_leaving_the_block_early_closes_the_worker(cases, running, error):
    runner = CaseRunner(map(new_record, cases))
    with suppress(ValueError, KeyboardInterrupt), runner.groups_with_workers(cases) as groups:
        worker, _ = next(groups)
        worker.ask(FreeWorkspace(), 1)
        assert running
        if error:
            raise error
    assert not running  # `groups` is still alive, so the garbage collector has not done this.
