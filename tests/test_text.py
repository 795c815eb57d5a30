import pytest

from bench.text import counted, listed


def test_a_count_takes_the_form_of_its_noun():
    assert [counted(count, "case") for count in (0, 1, 1200)] == [
        "0 cases",
        "1 case",
        "1,200 cases",
    ]
    assert [counted(count, "copy", "copies") for count in (1, 2)] == ["1 copy", "2 copies"]


@pytest.mark.parametrize(
    ("names", "text"),
    [("a", "a"), ("aba", "a and b"), ("abc", "a, b and c"), ("abcd", "a, b and 2 more")],
)
def test_a_list_names_each_once_and_counts_what_it_leaves_out(names, text):
    assert listed(names, most=2) == text


def test_a_list_can_offer_alternatives():
    assert listed("abcd", "or") == "a, b, c or d"
