"""Reads the calls in cuDNN's API log."""

import re

_HEADER = re.compile(r"^I! CuDNN \(.*?\) function (\w+)\(\) called:\n((?:i!.*\n)*)", re.MULTILINE)
_FIELD = re.compile(r"^i!( +)(\w+): (?:.*?(?:val|addr)=(.*);)?", re.MULTILINE)


def into(path):
    """The variables that make any cuDNN write its log to that file."""
    return {"CUDNN_LOGINFO_DBG": "1", "CUDNN_LOGLEVEL_DBG": "3", "CUDNN_LOGDEST_DBG": str(path)}


def calls(log, function):
    """One dictionary per call, with keys such as `algo` and `xDesc.dimA`."""
    return [_fields(body) for name, body in _HEADER.findall(log) if name == function]


def _fields(body):
    fields, parent = {}, None
    for indent, name, value in _FIELD.findall(body):
        nested = len(indent) > 5
        parent = parent if nested else name
        if value:
            fields[f"{parent}.{name}" if nested else name] = re.sub(r" \(\d+\)$", "", value)
    return fields
