import pytest

from bench.analysis.comparison.policy import parse_accepted
from bench.errors import InputError
from tests.analysis.comparison.runs import case, compared


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("block", True),
        ("# why\r\n\r\n  slower block/*/IMPLICIT_GEMM  # reported\r\n", True),
        ("Slower < 30% block", True),
        ("slower<10% block", False),
        ("lost block", False),
        ("quiet1", False),
        ("nothing-like-it", False),
    ],
)
def test_an_acceptance_excuses_only_what_it_names(text, passes):
    comparison = compared([case()], [case(time=120)], accepted=parse_accepted(text, "list"))
    assert comparison.passed == passes
    assert comparison.cases[0].verdict == "slower"
    assert bool(comparison.unused_acceptances) != passes


@pytest.mark.parametrize("line", ["slower", "slower<lots block", "lost<5% block", "slower<5%"])
def test_a_malformed_line_is_named(line):
    with pytest.raises(InputError, match="list, line 2"):
        parse_accepted(f"block\n{line}", "list")
