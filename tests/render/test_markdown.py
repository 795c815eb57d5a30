from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bench.render.document import (
    Band,
    Bullets,
    Cell,
    Column,
    Heading,
    KeyedRow,
    Paragraph,
    Role,
    Table,
    text_columns,
)
from bench.render.markdown import render_markdown
from bench.text import printable

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("a1 \\`*_[]()<>|&~#$@!:/.-+=\n\x1b", min_size=1, max_size=12).filter(str.strip))
@example("<script>x</script> [a](b) ![c](d) &amp; __init__")
@example("1. a")
@example("---")
def test_any_name_reads_back_as_the_same_plain_text(name):
    table = Table(name, [Column(name), Column(name)], [[Cell(name), Cell(name)]], name)
    document = [Heading(name), Paragraph(name), Bullets([Paragraph(name)]), table]
    tokens = PARSER.parse(render_markdown(document))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert [[(part.type, part.content) for part in parts] for parts in inline] == [
        [("text", printable(name).strip())]
    ] * 9


def test_a_table_keeps_alignment_bands_and_emphasis():
    columns = [Column("name", figures=False), Column("time")]
    rows = [Band("small"), [Cell("IMPLICIT_GEMM"), Cell("1.0* ", Role.BEST)]]
    assert render_markdown([Table("Time", columns, rows)]).splitlines() == [
        "Time",
        "",
        "| name | time |",
        "| :--- | ---: |",
        "| **small** |  |",
        r"| IMPLICIT_GEMM | **1.0\*** |",
    ]


def test_a_table_made_for_a_page_is_also_text():
    rows = [KeyedRow([Cell("FFT"), Cell("unsupported", span=2)], key=7)]
    table = Table("Cases", text_columns("name", "a", "b"), rows, id="cases")
    assert render_markdown([table]).splitlines()[-1] == "| FFT | unsupported |  |"
