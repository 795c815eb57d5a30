"""A busy machine may hide a cause, so a scenario gets more tries. It may never invent one."""

import pytest

from bench.model.candidate import Algorithm
from tests.runner.diagnose.drawn import BLOCKING, BUSY, CLOCK, GAPS, HOST, OTHER, Draw
from tests.runner.diagnose.scenarios import World

TRIES = 4
# The world, its causes largest first, and what the simulator makes the largest cost an iteration.
SCENARIOS = {
    "host-bound": (World("host-bound"), [HOST], 4 * 40_000 - 21_500),
    "gpu-bound": (World("gpu-bound"), [BUSY], None),
    "helper-gaps": (World("helper-gaps"), [GAPS], 40_000),
    "other-context": (World("other-context"), [OTHER], None),
    "periodic-block": (World("periodic-block"), [BLOCKING], None),
    "blocking-call": (
        World("gpu-bound", "blocking_call=1", Algorithm.IMPLICIT_GEMM),
        [BLOCKING],
        None,
    ),
    "clock-ramp": (World("clock-ramp"), [CLOCK], None),
    "two-causes": (World("two-causes"), [HOST, OTHER], 4 * 60_000 - 62_500),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_planted_causes_are_named_and_no_others(name):
    world, planted, lost_ns = SCENARIOS[name]
    for _ in range(TRIES):
        diagnosis = world.diagnose()
        score = Draw(world, frozenset(planted)).score(diagnosis.causes)
        assert score != "wrong", diagnosis.findings
        if score == "right":
            break
    assert score == "right", diagnosis.findings
    if lost_ns:
        assert diagnosis.causes == planted
        assert diagnosis.findings[0].lost_ns == pytest.approx(lost_ns, rel=0.15)
    if name == "periodic-block":
        assert "Every 48 launches" in diagnosis.findings[0].evidence
