"""Writes rows as CSV in which no text can run as a formula."""

import csv
import io
from collections.abc import Mapping, Sequence

from bench.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Returns rows as CSV, with the first row's keys as the header.

    None becomes an empty field, and numbers stay numbers.
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if rows:
        writer.writerow(map(_field, rows[0]))
    writer.writerows(map(_field, row.values()) for row in rows)
    return text.getvalue()


def _field(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
