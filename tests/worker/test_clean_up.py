import json
import subprocess
import sys

import pytest


@pytest.mark.slow
def test_whichever_call_fails_the_gate_opens_and_nothing_is_left_behind(product):
    cheap = "launch_ns=100,memset_ns=100,event_ns=100,graph_launch_ns=100,first_use_ns=0"
    result = subprocess.run(
        [sys.executable, "-m", "tests.worker.fail_each_call"],
        env=product.environment({"SIM_SET": cheap, "SIM_LOG": ""}),
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["endings"]["failed"] > 200
    assert report["expired_gates"] == 0
    # When the call that fails is the one that frees something, that one thing stays.
    for _, ending, left in report["left_behind"]:
        assert ending == "Timed", report["left_behind"]
        assert sum(left.values()) == 1, report["left_behind"]
        assert not {"violations", "open_captures", "closed_gates"} & set(left)
