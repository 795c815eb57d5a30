import io
import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from bench.render.document import (
    Band,
    Cell,
    Lines,
    NextStep,
    NextSteps,
    Paragraph,
    Table,
    text_columns,
)
from bench.render.markdown import render_markdown
from bench.render.screen import elastic_list, elastic_table, fit, optional, whole
from bench.render.terminal import print_document


def printed(document):
    file = io.StringIO()
    print_document(document, Console(file=file, width=100))
    return file.getvalue().splitlines()


def parts(rows, warnings, name="layer"):
    body = [Band("first"), *([Cell(f"{name}{n}"), Cell(name)] for n in range(rows))]
    return [
        Paragraph(f"The answer is {name}."),
        elastic_table(Table("", text_columns("name", "use"), body), "layer"),
        elastic_list(Lines([Paragraph(f"Warning {n} {name}") for n in range(warnings)]), "warning"),
        NextSteps([NextStep("Ship it", "bench report run --choices net.h")]),
    ]


@settings(max_examples=30, deadline=None)
@given(st.integers(1, 300), st.integers(0, 300), st.sampled_from(["a", "x" * 300, "層" * 80]))
def test_any_document_fits_with_its_answer_and_its_commands(rows, warnings, name):
    lines = printed(fit(parts(rows, warnings, name)))
    assert len(lines) <= 50
    assert max(map(cell_len, lines)) <= 100
    assert lines[0].startswith("The answer is")
    assert lines[-1] == "Ship it  bench report run --choices net.h"


def test_parts_share_the_screen_and_count_what_they_leave_out():
    lines = printed(fit(parts(100, 100)))
    rows = sum(line.startswith("layer") for line in lines)
    warnings = sum(line.startswith("Warning") for line in lines)
    assert len(lines) == 50
    assert min(rows, warnings) > 15
    assert f"{100 - rows} more layers (see --full)" in lines
    assert f"{100 - warnings} more warnings (see --full)" in lines


def test_what_just_fits_is_shown_whole():
    assert len(printed(whole(parts(43, 0)))) == 50
    assert printed(fit(parts(43, 0))) == printed(whole(parts(43, 0)))


def test_an_optional_part_gives_way_to_the_least_of_the_others():
    aside = optional(Lines([Paragraph("aside")] * 38))
    assert "aside" in printed(fit([aside, *parts(1, 0)]))
    assert "aside" not in printed(fit([aside, *parts(3, 1)]))


def test_a_long_command_is_broken_so_that_it_still_runs():
    words = ["it's a $name " * 20, "b" * 250, "short", "c" * 70]
    command = shlex.join(["printf", "%s\\n", *words])
    lines = printed([NextSteps([NextStep("Go", command)])])
    assert max(map(len, lines)) <= 100
    pasted = "\n".join(lines).removeprefix("Go")
    assert subprocess.check_output(["sh", "-c", pasted], text=True).splitlines() == words


def test_markdown_has_each_next_command_as_code():
    steps = NextSteps([NextStep("Ship it", "bench report '*a*'")])
    assert render_markdown([steps]) == "Ship it:\n\n    bench report '*a*'\n"
