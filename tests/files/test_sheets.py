import pytest

from bench.files.sheets import BadRow, Header, possible_headers, rows_under


def header_with(text, title):
    return next(each for each in possible_headers(text, 5) if title in each.titles)


def test_a_stray_quote_above_the_header_does_not_hide_it():
    assert header_with('"unclosed, remark\na;b\n1;2\n', "a") == Header(2, ";", ["a", "b"])


def test_a_title_may_hold_a_line_break():
    text = '"in\nchannels",b\n1,2\n'
    header = header_with(text, "in\nchannels")
    assert list(rows_under(header, text)) == [(3, ["1", "2"])]


def test_empty_rows_do_not_count_towards_the_search():
    assert header_with(",,\n" * 100 + "a,b\n", "a").line == 101


def test_only_empty_rows_and_repeated_headers_are_skipped():
    text = "a,b\n1,2\n\n , \na , b\na,3\n,4\n"
    rows = list(rows_under(header_with(text, "a"), text))
    assert rows == [(2, ["1", "2"]), (6, ["a", "3"]), (7, ["", "4"])]


def test_a_row_that_is_not_csv_gives_its_line():
    text = 'a,b\n1,2\n"' + "x" * 200_000
    with pytest.raises(BadRow, match="is not CSV") as caught:
        list(rows_under(header_with(text, "a"), text))
    assert caught.value.line == 3
