from bench.render.document import Cell, Column, Table
from tests.views.summaries import shown


def test_a_long_path_in_the_last_column_runs_over_on_its_own_line_only():
    path = "/deep" * 30
    columns = [Column(title, figures=False) for title in ("check", "found")]
    rows = [[Cell("cudnn"), Cell(f"at {path}")], [Cell("clocks"), Cell("many words " * 30)]]
    lines = shown([Table("Checks", columns, rows)]).splitlines()
    assert [line.strip() for line in lines if len(line) > 100] == [path]
