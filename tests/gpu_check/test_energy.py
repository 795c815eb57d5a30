"""The check of the power sensor passes, fails and abstains when it should."""

import pytest

from bench.model.energy import Power
from bench.runner.energy import PowerReading
from bench.runner.messages import SteadyWindow
from tests.gpu_check.checks.energy import judge
from tests.gpu_check.findings import Findings, Result, take_findings
from tests.gpu_check.rehearsal import rehearse


def reading(watts, iterations=1000):
    rails = watts if isinstance(watts, dict) else {"NVML": watts}
    powers = {rail: Power(each, each / 100) for rail, each in rails.items()}
    return PowerReading(powers, SteadyWindow(0, 10**9, iterations))


def nano(whole, part):
    return reading({"VDD_IN": whole, "VDD_CPU_GPU_CV": part})


@pytest.mark.parametrize(
    ("readings", "verdict"),
    [
        ((reading(50), reading(295), reading(300)), "passed"),
        ((reading(50), reading(220), reading(300)), "failed"),  # It had not settled.
        ((reading(50), reading(220, iterations=700), reading(300)), "inconclusive"),
        ((reading(50), reading(50), reading(50)), "failed"),  # It is another GPU's sensor.
        ((reading(0.05), reading(0.3), reading(0.3)), "failed"),
        ((reading(50), reading(500), reading(500)), "failed"),  # That is over the limit.
        ((nano(5, 1), nano(15, 8), nano(15, 8)), "passed"),
        ((nano(5, 1), nano(15, 18), nano(15, 18)), "failed"),
    ],
)
def test_verdicts(tmp_path, readings, verdict):
    judge(Findings(tmp_path), *readings, limit_w=350.0)
    result = Result("energy", "", optional=False)
    take_findings(tmp_path, result)
    assert result.verdict == verdict


def test_a_machine_with_no_sensor_is_only_recorded(tmp_path):
    outcome = rehearse(tmp_path, "energy", SIM_NVML="none")
    assert (outcome.status, outcome.verdicts) == (0, {"energy": "recorded"})
    assert outcome.checks["energy"]["answers"][0].startswith("There is no power sensor")
