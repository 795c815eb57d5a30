from bench.analysis.sweep import SweepResult
from bench.views.sweep.document import sweep_document
from bench.views.sweep.observed import observed_section
from tests.views.summaries import record, shown, summary


def layer(name, observed_us, best_us, sequence=("conv",), **fields):
    """Its loop is host-bound, so only the GPU's own pace compares with a trace's kernels."""
    times = {"stream": best_us + 50, "queued": best_us, "observed_ns": observed_us * 1000}
    return record(layer=name, sequence=sequence, **times, **fields)


def words(document):
    return " ".join(shown(document, 200).split())


def said(*records):
    return words(observed_section(SweepResult(summary(*records))))


def test_one_layer():
    assert "Your program spends 410 µs here, and the best is 260 µs." in said(layer("a", 410, 260))


def test_layers_add_up_by_their_counts_and_the_largest_gain_is_named():
    records = layer("a", 410, 260), layer("b", 100, 40, count=3)
    assert "710 µs in 2 layers here, and the best is 380 µs. b has most to gain: 180 µs." in said(
        *records
    )
    full = words(sweep_document(SweepResult(summary(*records))))
    assert "Your program spends 710 µs" in full
    assert "3 100.0 40.0 180.0" in full


def test_a_layer_at_several_settings_counts_once():
    text = said(layer("a", 410, 260), layer("a", 410, 90, precision="fp16"))
    assert "410 µs here, and the best at any setting is 90 µs" in text


def test_a_longer_sequence_is_not_set_against_one_call():
    assert said(layer("a", 410, 260, sequence=("conv", "relu"))) == ""
