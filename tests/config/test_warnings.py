import pytest

from bench.config.expand import plan_from_yaml
from bench.errors import InputError
from bench.importers.load import load_plan
from bench.resources import ready_configs
from bench.views.sweep.plan import refusal_lines


def plan(top="", layer="input: 1x8x9x9", overrides=()):
    text = f"{top}\nlayers: [{{{layer}, filters: 8, kernel: 1}}]"
    return plan_from_yaml(text, "net.yaml", "net", overrides)


@pytest.mark.parametrize(
    ("layer", "meant"),
    [
        ("input: 64x56x56", "1x64x56x56"),
        ("input: 224x224x3", "1x3x224x224"),
        ("input: 56x56x64", "1x64x56x56"),
        ("input: 3x480x640", "1x3x480x640"),
        ("input: 1x224x224x3", "1x3x224x224"),
        ("grid: {input: [64x56x56]}", "1x64x56x56"),
        ("input: 1x80x3000", None),
        ("input: 32x32x1000", None),
        ("input: 64x56x56, embedding: 1xL", None),
    ],
)
def test_an_input_that_looks_like_a_mistyped_image(layer, meant):
    endings = [note.rpartition(" ")[2] for note in plan(layer=layer).notes]
    assert endings == ([f"{meant}."] if meant else [])


@pytest.mark.parametrize(
    ("sizes", "warned"),
    [("0,5 GB", True), ("0,25GiB", True), ("0, 5 GB", False), ("0,16MiB", False)],
)
def test_a_comma_that_may_be_a_decimal_mark(sizes, warned):
    for notes in (
        plan(f"workspace: [{sizes}]").notes,
        plan(overrides=[f"workspace={sizes}"]).notes,
    ):
        assert ["decimal comma" in note for note in notes] == [True] * warned


def test_no_ready_config_gets_a_warning():
    notes = [note for name in ready_configs() for note in load_plan(name).notes]
    assert [note for note in notes if note.startswith("Warning")] == []


def test_a_dry_run_counts_the_cases_that_cannot_run():
    cases = plan("precision: int8\nlayout: [NCHW, NHWC]\nalgorithms: GEMM").cases
    count, reason = refusal_lines(cases)
    assert count == "1 of the 2 cases cannot run."
    assert "int8 only in NHWC" in reason
    assert refusal_lines(cases[1:]) == []


@pytest.mark.parametrize(
    ("overrides", "observed_ns"),
    [
        ([], 410_000),
        (["precision=fp16"], 410_000),
        (["batch=8"], None),
        (["direction=fwd,dgrad"], None),
    ],
)
def test_an_observed_time_stays_only_with_the_work_that_took_it(overrides, observed_ns):
    cases = plan(layer="input: 1x8x9x9, observed: 410us", overrides=overrides).cases
    assert {case.observed_ns for case in cases} == {observed_ns}
    assert [case.id for case in cases] == [case.id for case in plan(overrides=overrides).cases]


def test_an_observed_time_of_zero_is_refused():
    with pytest.raises(InputError, match="observed: '0' is out of range"):
        plan(layer="input: 1x8x9x9, observed: 0")
