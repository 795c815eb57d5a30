"""Finds the layers in a cuDNN API log, and counts how often each was run."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache, partial
from typing import NamedTuple

from bench.config.faults import Invalid
from bench.config.plan import MAX_CASES
from bench.files.kinds import LOG_OPENING, LOG_VARIABLES, FileKind
from bench.importers.inventory import Inventory
from bench.importers.log_calls import Logged, backend_operation, legacy_call
from bench.importers.log_records import LogField, calls, parse, whole_records, without_particulars
from bench.model.candidate import Api
from bench.model.operation import Direction
from bench.units import format_shape

HOW_TO_RECORD = f"To record a cuDNN API log, run the application with:\n  {LOG_VARIABLES}"
MAX_PREAMBLE_LENGTH = 64 << 20  # of other output before the first record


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
_Sightings = dict[_Seen, Counter[_Finding]]

_LEGACY_CALLS = {
    "cudnnConvolutionForward": Direction.FORWARD,
    "cudnnConvolutionBiasActivationForward": Direction.FORWARD,
    "cudnnConvolutionBackwardData": Direction.BACKWARD_DATA,
    "cudnnConvolutionBackwardFilter": Direction.BACKWARD_FILTER,
}
_FUNCTIONS = dict.fromkeys(_LEGACY_CALLS, _Seen.CALLED) | {
    "cudnnBackendExecute": _Seen.EXECUTED,
    "cudnnBackendExecuteInternal": _Seen.EXECUTED_INSIDE,
    "cudnnBackendFinalize": _Seen.DESCRIBED,
}
_OPERATIONS = {
    f"CUDNN_BACKEND_OPERATION_CONVOLUTION_{direction.name}_DESCRIPTOR": direction
    for direction in Direction
}
# An execution may name its operation in a value, and lay its descriptors out as a legacy call does.
_NAMED_OPERATIONS = {
    "CONV_FORWARD": Direction.FORWARD,
    "CONV_ADD_BIAS_ACT": Direction.FORWARD,
    "CONV_SCALE_ADD_BIAS_ACT": Direction.FORWARD,
    "CONV_BWD_DATA": Direction.BACKWARD_DATA,
    "CONV_BWD_FILTER": Direction.BACKWARD_FILTER,
}
_LONGEST_CACHED_RECORD = 16 << 10


def read_log(chunks: Iterable[str]) -> Inventory | None:
    """Returns the layers of a log, or None if no record opens near enough to the text's start."""
    by_work: dict[Hashable, _Sightings] = defaultdict(lambda: defaultdict(Counter))
    any_record, length = False, 0
    just_called: list[Hashable] = []
    for text in whole_records(chunks):
        any_record, length = any_record or LOG_OPENING in text, length + len(text)
        if not any_record and length > MAX_PREAMBLE_LENGTH:
            return None
        for function, body in calls(text, _FUNCTIONS):
            seen = _FUNCTIONS[function]
            if seen is not _Seen.CALLED and "convDesc" not in body:
                continue
            body = without_particulars(body)  # noqa: PLW2901
            read = _cached_findings if len(body) <= _LONGEST_CACHED_RECORD else _findings
            findings = read(function, body)
            works = [_work(finding) for finding in findings]
            if not (seen is _Seen.EXECUTED_INSIDE and works == just_called):
                for work, finding in zip(works, findings, strict=True):
                    by_work[work][seen][finding] += 1
            just_called = works if seen is _Seen.CALLED else []
        if len(by_work) > MAX_CASES:
            raise Invalid(f"it passes the limit of {MAX_CASES:,} distinct layers. Record less.")
    if not any_record:
        return None
    if not by_work:
        raise Invalid(f"this cuDNN API log shows no convolution. {HOW_TO_RECORD}")
    return _inventory(by_work.values())


def _findings(function: str, body: str) -> tuple[_Finding, ...]:
    record, seen = parse(body), _FUNCTIONS[function]
    if seen is _Seen.CALLED:
        if all(child.name == "status" for child in record.children):  # a result, or an error
            return ()
        return (_read(partial(legacy_call, record, _LEGACY_CALLS[function]), record, function),)
    # Finalising a graph, an engine or a plan shows the operation again, further down.
    fields = record.children[:1] if seen is _Seen.DESCRIBED else record.children
    operations = [(each, _OPERATIONS[each.type]) for each in fields if each.type in _OPERATIONS]
    if seen is not _Seen.DESCRIBED and not operations:
        named = _NAMED_OPERATIONS.items()
        operations = [(record, each) for name, each in named if record.says("operation", name)]
    if seen is _Seen.EXECUTED_INSIDE:  # It follows a legacy call too, but with empty tensors.
        operations = [pair for pair in operations if _first_shape(pair[0])]
    return tuple(
        _read(partial(backend_operation, each, direction, record), each, "a backend operation")
        for each, direction in operations
    )


_cached_findings = lru_cache(maxsize=2048)(_findings)


def _read(read: Callable[[], Logged], call: LogField, name: str) -> _Finding:
    try:
        return read()
    except Invalid as fault:
        shape = _first_shape(call)
        return _Refused(f"{name} on {shape}" if shape else name, str(fault).rstrip("."))


def _first_shape(call: LogField) -> str:
    fields = (each for descriptor in call.children for each in descriptor.children)
    first = next((re.findall("[0-9]+", each.value) for each in fields if each.name == "dimA"), [])
    return "x".join(first[:8]) if any(size.strip("0") for size in first) else ""


def _work(finding: _Finding) -> Hashable:
    """Returns what all records of one layer have in common, whichever API wrote them."""
    if isinstance(finding, _Refused):
        return finding
    layer = finding.convolution
    storage = layer.precision and layer.precision.storage
    return layer.geometry, layer.embedding, layer.layout, layer.direction, storage


def _runs(sightings: _Sightings) -> Counter[_Finding]:
    """Counts the runs of one layer.

    A backend execution can be logged from outside, from inside, or both, and only the inner record
    tells TF32 from FP32. The legacy API's calls and searches leave inner records too.
    """
    called, outer, inner = (
        sightings[seen] for seen in (_Seen.CALLED, _Seen.EXECUTED, _Seen.EXECUTED_INSIDE)
    )
    if not inner or (called and not outer):
        return called + outer
    [(usual, _)] = inner.most_common(1)
    return called + inner + Counter({usual: max(0, outer.total() - inner.total())})


def _inventory(layers: Iterable[_Sightings]) -> Inventory:
    inventory = Inventory(FileKind.CUDNN_LOG.noun)
    for sightings in layers:
        runs = _runs(sightings)
        for finding, count in (runs or sightings[_Seen.DESCRIBED]).items():
            if isinstance(finding, _Refused):
                inventory.leave_out(*finding, count)
                continue
            shape = format_shape(finding.convolution.geometry.input)
            inventory.add(finding.convolution, count=count)
            inventory.adjust(f"a call on {shape}", finding.adjustment)
            inventory.workspace_bytes = max(inventory.workspace_bytes, finding.workspace_bytes)
            for note in _notes(finding, shape, was_run=bool(runs)):
                inventory.note(note)
    inventory.note_passes("log")
    return inventory


def _notes(logged: Logged, shape: str, was_run: bool) -> Iterator[str]:
    for difference in logged.differences:
        yield f"A call on {shape} {difference}. A sweep does not repeat that."
    if logged.convolution.api is Api.GRAPH:
        yield "Backend calls run through the graph API, without whatever was fused to them."
    elif logged.convolution.algorithm is None:
        yield f"A call on {shape} is cut short before its algorithm, so it gets the default ones."
    if not was_run:
        yield (
            "The log describes some layers but shows no run of them. "
            "Their count is how often they were described: check it."
        )
