import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from bench.render.document import Band, Bullets, Cell, Column, Heading, Paragraph, Role, Table
from bench.render.terminal import print_document
from tests.views.summaries import shown

NAME = Column("name", figures=False)


def everywhere(text):
    table = Table(text, [Column(text, figures=False)], [Band(text), [Cell(text)]], text)
    return [Heading(text), Paragraph(text), Bullets([Paragraph(text)]), table]


def test_figures_align_right_and_names_left_by_their_width_on_screen():
    rows = [[Cell("卷积"), Cell("1.5")], [Cell("abcde"), Cell("120.0")]]
    lines = shown([Table("t", [NAME, Column("time")], rows)]).splitlines()
    assert lines == ["t", "name    time", "────────────", "卷积     1.5", "abcde  120.0"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=30), st.integers(40, 120))
def test_a_wide_table_is_split_and_loses_nothing(values, width):
    columns = [NAME, *(Column(f"c{index}") for index in range(len(values)))]
    row = [Cell("IMPLICIT_PRECOMP_GEMM"), *(Cell(str(value)) for value in values)]
    lines = shown([Table("t", columns, [row])], width).splitlines()
    assert max(map(cell_len, lines)) <= width
    parts = [line.split()[1:] for line in lines if line.startswith("IMPLICIT_PRECOMP_GEMM ")]
    assert [int(text) for part in parts for text in part] == values


def test_a_name_longer_than_the_screen_stays_whole():
    assert shown(everywhere("n" * 150), width=40).count("n" * 150) == 8


def test_a_number_is_not_parted_from_its_unit():
    assert shown([Paragraph("it takes 400 ms")], width=13) == "it takes\n400 ms\n"


def test_markup_and_control_characters_are_shown_not_obeyed():
    text = shown(everywhere("[red]:smile:[/x]\x1b[2J\r\n\u202e"))
    assert text.count(r"[red]:smile:[/x]\x1b[2J\r\n\u202e") == 8


def test_an_ascii_only_stream_gets_stand_ins():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_document(everywhere("5 µs ± é"), Console(file=stream, force_terminal=False))
    assert stream.buffer.getvalue().count(rb"5 us +- \xe9") == 8


@pytest.mark.parametrize("terminal", [True, False])
def test_roles_are_coloured_only_in_a_terminal(terminal):
    console = Console(file=io.StringIO(), force_terminal=terminal, _environ={"TERM": "xterm"})
    print_document([Paragraph("oops", Role.BAD)], console)
    assert console.file.getvalue() == ("\x1b[31moops\x1b[0m\n" if terminal else "oops\n")


def test_a_long_path_in_the_last_column_runs_over_on_its_own_line_only():
    path = "/deep" * 30
    columns = [Column(title, figures=False) for title in ("check", "found")]
    rows = [[Cell("cudnn"), Cell(f"at {path}")], [Cell("clocks"), Cell("many words " * 30)]]
    lines = shown([Table("Checks", columns, rows)]).splitlines()
    assert [line.strip() for line in lines if len(line) > 100] == [path]
