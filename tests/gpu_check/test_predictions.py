import pytest

from bench.trace.explanation import FindingKind
from tests.gpu_check.checks.predictions import judge
from tests.gpu_check.findings import Findings, Verdict
from tests.gpu_check.test_judging import verdict_in
from tests.gpu_check.torch_programs import BeforeAndAfter
from tests.trace import stories


@pytest.mark.parametrize(
    ("really_fixed", "excuse", "verdict"),
    [
        (True, None, Verdict.PASSED),
        (False, None, Verdict.FAILED),
        (False, "it may miss", Verdict.INCONCLUSIVE),
    ],
)
def test_a_prediction_must_match_the_second_run(tmp_path, really_fixed, excuse, verdict):
    program = BeforeAndAfter("waits", (FindingKind.SYNC_DRAINS_QUEUE,), print, print, excuse)
    before, after = (
        stories.profiling_sync(sync).explained().devices[0] for sync in (True, not really_fixed)
    )
    judge(Findings(tmp_path), program, before, after)
    assert verdict_in(tmp_path) is verdict
