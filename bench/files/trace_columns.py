"""Recognises the CSV traces of `nsys stats` and nvprof by their titles."""

import re
from collections.abc import Callable, Collection

from bench.files.sheets import Header, possible_headers

GPU_TITLES = {"start", "duration", "device", "name"}
EXEC_TIMES = ("kernelstart", "kerneldur", "apistart", "apidur")
EXEC_TITLES = {*EXEC_TIMES, "kernelname"}
SUMMARY_HEADER = re.compile(r'Time\(%\)"?[\s,]+"?Time"?[\s,]+"?Calls"?[\s,]+"?Avg')  # nvprof's
MOST_LINES_ABOVE = 2000  # The profiled program's own output may come first.

_UNIT = re.compile(r"(.*?)(?:\((\w+|%)\)|:(ts|dur|mem)_(\w+))")
_LONGEST_TITLE = 200


def find_header(text: str, is_header: Callable[[Collection[str]], bool]) -> Header | None:
    """Returns the first row whose `plain_titles` pass the test, or None."""
    headers = possible_headers(text, MOST_LINES_ABOVE)
    return next((header for header in headers if is_header(plain_titles(header))), None)


def plain_titles(header: Header) -> list[str]:
    """Returns a header's titles in lower case, with neither spaces nor units."""
    return [title_and_unit(title)[0] for title in header.titles]


def title_and_unit(cell: str) -> tuple[str, str]:
    """Splits a title such as `Start (ns)` into `start` and `ns`."""
    found = _UNIT.fullmatch(cell[:_LONGEST_TITLE])
    title, unit = (found[1], found[2] or found[4]) if found else (cell, "")
    return re.sub(r"[\s_]", "", title).lower(), unit


def is_trace_header(titles: Collection[str]) -> bool:
    """Tells whether these are the titles of a trace with a timeline."""
    return GPU_TITLES.issubset(titles) or EXEC_TITLES.issubset(titles)


def is_other_report(titles: Collection[str]) -> bool:
    """Tells whether these are the titles of an nsys summary, or of its list of host calls."""
    return {"totaltime", "time"}.issubset(titles) or {"duration", "corrid", "tid"}.issubset(titles)


def missing_title(titles: Collection[str]) -> str | None:
    """Returns the one title that these lack to be a trace's header, or else None."""
    missing = min(GPU_TITLES.difference(titles), EXEC_TITLES.difference(titles), key=len)
    return missing.pop() if len(missing) == 1 else None
