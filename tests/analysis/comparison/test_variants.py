from bench.analysis.comparison.result import ActionKind
from tests.analysis.comparison.runs import case, judged
from tests.views.summaries import GEMM, PRECOMP


def test_a_cold_regression_is_not_mended_by_an_algorithm_that_was_only_timed_warm():
    old, new = case(GEMM, 100, cache="cold"), case(GEMM, 200, cache="cold")
    assert judged(old, new, case(PRECOMP, 50, cache="cold")).action.kind is ActionKind.PIN
    assert judged(old, new, case(PRECOMP, 50)).action.kind is not ActionKind.PIN
