"""Tells from a file's start whether it is something that no output may replace."""

import re
from pathlib import Path

from bench.files import decode
from bench.importers import signatures
from bench.importers.load import looks_like_config
from bench.model.summary import SUMMARY
from bench.store.reader import JOURNAL

_RUN_FILES = (SUMMARY, JOURNAL, "summary.md", "summary.csv", "diagnosis.json", "diagnosis.md")
# How bench's own outputs begin, where they would otherwise pass for a trace or a table of shapes.
_OWN_STARTS = (
    b'{"displayTimeUnit":"ns","otherData":{"origin_ns":',
    b"simulated,device,start_ns,",
    b'{"machine_info":',
    b"<!doctype html",
    b"<?xml",
)
_RUN_KEYS = re.compile(r'"(format|cases|environment)"\s*:')
_TRACE_KEYS = re.compile(r'"(traceEvents|schemaVersion|deviceProperties|ph)"\s*:')
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def valuable_content(path: Path, head: bytes) -> str | None:
    """Returns what the file is, such as "a run", if it is a run, trace, config or model."""
    if path.name in _RUN_FILES and path.with_name(SUMMARY).exists():
        return "part of a run"
    if head.startswith(_OWN_STARTS):
        return None
    if signatures.is_onnx(head):
        return "a model"
    text = decode(head)
    if signatures.is_gzip(head) or signatures.other_format(head) or _CONTROL.search(text):
        return "a binary file, such as a trace or a model"  # bench writes only text.
    if text.lstrip().startswith(("{", "[")):
        if _TRACE_KEYS.search(text):
            return "a trace"
        if _RUN_KEYS.search(text):
            return "a run"
    if looks_like_config(text) or path.suffix.lower() in (".yaml", ".yml"):
        return "a config"
    return _valuable_table(text)


def _valuable_table(text: str) -> str | None:
    from bench.importers import log_records, shape_table
    from bench.readers.detect import is_text_trace

    if log_records.is_log(text):
        return "a cuDNN log"
    if is_text_trace(text):
        return "a trace"
    return "a table of layers" if shape_table.find_header(text) else None
