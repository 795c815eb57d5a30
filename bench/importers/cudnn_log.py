"""Finds the layers in a cuDNN API log, and counts how often each was run."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from bench.config.faults import Invalid
from bench.importers.inventory import Convolution, Inventory
from bench.importers.log_calls import Logged, backend_operation, legacy_call
from bench.importers.log_records import LogField, calls, is_log, parse, whole_records
from bench.model.geometry import Geometry
from bench.units import format_shape

HOW_TO_RECORD = (
    "To record a cuDNN API log, run the application with:\n"
    "  CUDNN_LOGINFO_DBG=1 CUDNN_LOGLEVEL_DBG=3 CUDNN_LOGDEST_DBG=cudnn.log"
)


class _Seen(Enum):
    """The kinds of record that can show a convolution."""

    CALLED = auto()
    EXECUTED = auto()
    EXECUTED_INSIDE = auto()
    DESCRIBED = auto()


class _Refused(NamedTuple):
    what: str
    reason: str


_Finding = Logged | _Refused

_FUNCTIONS = {
    "cudnnConvolutionForward": _Seen.CALLED,
    "cudnnConvolutionBiasActivationForward": _Seen.CALLED,
    "cudnnConvolutionBackwardData": _Seen.CALLED,
    "cudnnConvolutionBackwardFilter": _Seen.CALLED,
    "cudnnBackendExecute": _Seen.EXECUTED,
    "cudnnBackendExecuteInternal": _Seen.EXECUTED_INSIDE,
    "cudnnBackendFinalize": _Seen.DESCRIBED,
}
_OPERATION = "CUDNN_BACKEND_OPERATION_CONVOLUTION_"
_BACKWARD = "a backward or transposed convolution, and bench measures the forward one"
# What differs between two calls of one layer: addresses, and anything before the `i!` of a line.
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
_LINE_PREFIX = re.compile(r"\n[^\n]*?i!")


def read_log(chunks: Iterable[str]) -> Inventory | None:
    """Returns the layers of a log, or None if the text holds no record at all."""
    sightings: dict[_Finding, Counter[_Seen]] = {}
    any_record = False
    just_called: list[Geometry] = []
    for text in whole_records(chunks):
        any_record = any_record or is_log(text)
        for function, body in calls(text, _FUNCTIONS):
            seen = _FUNCTIONS[function]
            if seen is not _Seen.CALLED and _OPERATION not in body:
                continue
            findings = _findings(function, _without_particulars(body))
            shapes = [each.convolution.geometry for each in findings if isinstance(each, Logged)]
            if not (seen is _Seen.EXECUTED_INSIDE and shapes and shapes == just_called):
                for finding in findings:
                    sightings.setdefault(finding, Counter())[seen] += 1
            just_called = shapes if seen is _Seen.CALLED else []
    if not any_record:
        return None
    if not sightings:
        raise Invalid(f"this cuDNN API log shows no convolution. {HOW_TO_RECORD}")
    return _inventory(sightings)


def _without_particulars(body: str) -> str:
    body = _ADDRESS.sub("", body)
    return body if body.startswith("\ni!") else _LINE_PREFIX.sub("\ni!", body)


@lru_cache(maxsize=2048)
def _findings(function: str, body: str) -> tuple[_Finding, ...]:
    record, seen = parse(body), _FUNCTIONS[function]
    if seen is _Seen.CALLED:
        if [child.name for child in record.children] == ["status"]:
            return ()
        return (_read(legacy_call, record, function),)
    # Finalising a graph, an engine or a plan shows the operation again, further down.
    fields = record.children if seen is _Seen.DESCRIBED else record.walk()
    operations = [each for each in fields if each.type.startswith(_OPERATION)]
    if seen is _Seen.EXECUTED_INSIDE:  # It follows a legacy call too, but with empty tensors.
        operations = [each for each in operations if _first_shape(each)]
    return tuple(_read(backend_operation, each, "a backend operation") for each in operations)


def _read(read: Callable[[LogField], Logged], call: LogField, name: str) -> _Finding:
    shape = _first_shape(call)
    what = f"{name} on {shape}" if shape else name
    if "Backward" in name or "BACKWARD" in call.type:
        return _Refused(what, _BACKWARD)
    try:
        return read(call)
    except Invalid as fault:
        return _Refused(what, str(fault).rstrip("."))


def _first_shape(call: LogField) -> str:
    shapes = (re.findall("[0-9]+", each.value) for each in call.walk() if each.name == "dimA")
    first = next(shapes, [])[:8]
    return "x".join(first) if any(size.strip("0") for size in first) else ""


def _runs(seen: Counter[_Seen]) -> int:
    """Counts a layer's runs. One backend execution can be logged twice, from outside and inside."""
    return seen[_Seen.CALLED] + max(seen[_Seen.EXECUTED], seen[_Seen.EXECUTED_INSIDE])


def _inventory(sightings: dict[_Finding, Counter[_Seen]]) -> Inventory:
    inventory = Inventory("a cuDNN API log")
    ran = {
        _work(finding.convolution)
        for finding, seen in sightings.items()
        if isinstance(finding, Logged) and _runs(seen)
    }
    for finding, seen in sightings.items():
        count = _runs(seen) or seen[_Seen.DESCRIBED]
        if isinstance(finding, _Refused):
            inventory.leave_out(*finding, count)
        elif _runs(seen) or _work(finding.convolution) not in ran:
            _add(inventory, finding, count, was_run=_runs(seen) > 0)
    counts = inventory.counts.values()
    if len(counts) > 1 and (passes := gcd(*counts)) > 1:
        inventory.note(
            f"Every count is a multiple of {passes:,}, so the log may hold that many passes of "
            "the network. Totals will cover them all."
        )
    return inventory


def _work(convolution: Convolution) -> tuple[object, ...]:
    """Returns what the legacy and backend records of a layer have in common, to match them by."""
    storage = convolution.precision and convolution.precision.storage
    return convolution.geometry, convolution.embedding, convolution.layout, storage


def _add(inventory: Inventory, logged: Logged, count: int, was_run: bool) -> None:
    convolution = logged.convolution
    inventory.add(convolution, count=count)
    inventory.workspace_bytes = max(inventory.workspace_bytes, logged.workspace_bytes)
    for difference in logged.differences:
        shape = format_shape(convolution.geometry.input)
        inventory.note(f"A call on {shape} {difference}. A sweep does not repeat that.")
    if convolution.algorithm is None:
        inventory.note(
            "Backend calls name no algorithm or math type, so their layers get the defaults. "
            "A sweep runs the convolution alone through the legacy API, maybe with other kernels."
        )
    if not was_run:
        inventory.note(
            "The log describes some layers but shows no run of them. "
            "Their count is how often they were described: check it."
        )
