import re

from tests.views.summaries import GEMM, PRECOMP, prose, record, refused, tables

SEPARATE, FUSED = {"sequence": ("conv", "bias", "relu")}, {"sequence": ("conv_bias_relu",)}


def row(text, name):
    """The words of an algorithm's row in the first table that sets groups side by side."""
    lines = text.partition("Side by side")[2].splitlines()
    line = next(line for line in lines if re.search(rf"\b{name}\b", line))
    return " ".join(re.findall(r"[\w.×:]+", line.partition(name)[2]))


def test_the_fused_call_is_set_against_the_separate_steps_for_each_algorithm():
    text = tables(
        *(record(GEMM, 200, **SEPARATE), record(GEMM, 250, queued=200, **FUSED)),
        *(record(PRECOMP, 180, **SEPARATE), record(PRECOMP, 120, **FUSED)),
        *(record("FFT", 150, **SEPARATE), refused("FFT", **FUSED)),
        *(refused("DIRECT", **SEPARATE), refused("DIRECT", **FUSED)),
        width=140,
    )
    assert row(text, GEMM) == "200 250 1.25× slower 200 200 tied"
    assert row(text, PRECOMP) == "180 120 1.50× faster 180 120 1.50× faster"
    assert row(text, "FFT") == "150 unsupported 150 unsupported"
    assert row(text, "best of each").startswith("150 120 1.25× faster")
    assert "DIRECT" not in text.partition("Side by side")[2].partition("Notes")[0]


def test_a_difference_inside_wide_noise_is_not_called_faster():
    text = tables(record(GEMM, [100, 300, 200], **SEPARATE), record(GEMM, 160, **FUSED), width=140)
    assert row(text, GEMM).startswith("200 160 unclear: noisy")


def test_sequences_that_do_other_work_are_not_set_against_the_fused_call():
    cases = (record(GEMM, 200, sequence=("conv", "relu")), record(GEMM, 100, **FUSED))
    assert "Side by side" not in prose(*cases)
