from bench.analysis.contrasts import Lead
from bench.analysis.sweep import SweepResult
from bench.model.figure import Figure
from tests.views.summaries import GEMM, PRECOMP, record, refused, summary


def test_groups_keep_the_summarys_order_and_choices_go_ladder_by_ladder():
    cases = record(GEMM, 9, size=32), refused(GEMM, layer="other"), record(GEMM, 5, size=8)
    result = SweepResult(summary(*cases))
    large, other, small = result.groups
    assert list(result.choices) == [small, large, other]
    assert result.choices[large].best.record is cases[0]
    assert result.choices[other] is None


def test_only_a_cliff_that_no_algorithm_avoids_is_unavoidable():
    cliff = record(GEMM, 100, size=64), record(GEMM, 400, size=65)
    result = SweepResult(summary(*cliff))
    assert result.unavoidable_cliffs == {result.groups[1]}
    assert SweepResult(summary(*cliff, record(PRECOMP, 100, size=65))).unavoidable_cliffs == set()


def test_the_best_of_each_side_of_a_contrast_may_be_different_algorithms():
    fused, separate = {"sequence": ("conv_bias_relu",)}, {"sequence": ("conv", "bias", "relu")}
    cases = [record(GEMM, 100, **separate), record(PRECOMP, 300, **separate)]
    cases += [record(GEMM, 200, **fused), record(PRECOMP, 50, **fused)]
    [contrast] = SweepResult(summary(*cases)).contrasts
    assert contrast.by_algorithm[GEMM].lead(Figure.STREAM) == (Lead.USUAL, 2)
    assert contrast.best_of_each.lead(Figure.STREAM) == (Lead.VARIED, 2)


def test_the_spotlight_is_on_the_layer_that_takes_most_time_in_all():
    result = SweepResult(summary(record(GEMM, 90), record(GEMM, 50, layer="often", count=2)))
    assert result.spotlight.layer == "often"
