"""Finds the calls of convolution operators in a PyTorch trace, and the GPU time of each."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from bench.chrome_json import LATEST_US, Event, decode_trace
from bench.model.torch_operators import OPERATORS, TorchConvolution, recorded_convolution

_OPERATOR_CATEGORIES = ("cpu_op", "operator")
_STEP_CATEGORIES = (*_OPERATOR_CATEGORIES, "user_annotation")
_CALL_CATEGORIES = ("cuda_runtime", "cuda_driver", "runtime")
_WORK_CATEGORIES = ("kernel", "gpu_memset", "memset")
_NOTHING = msgspec.Raw(b"null")


class _Args(msgspec.Struct, gc=False):
    """An event's arguments. The lists stay undecoded, since few events are convolutions."""

    correlation: int | str | float | None = None
    dims: msgspec.Raw = msgspec.field(default=_NOTHING, name="Input Dims")
    old_dims: msgspec.Raw = msgspec.field(default=_NOTHING, name="Input dims")
    types: msgspec.Raw = msgspec.field(default=_NOTHING, name="Input type")
    strides: msgspec.Raw = msgspec.field(default=_NOTHING, name="Input Strides")
    values: msgspec.Raw = msgspec.field(default=_NOTHING, name="Concrete Inputs")


class _Event(Event, gc=False):
    args: _Args | None = None


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event] = []


@dataclass(frozen=True, slots=True)
class _Span:
    name: str
    start_ns: int
    end_ns: int
    args: _Args


@dataclass(frozen=True)
class OperatorCall:
    """One run of a convolution on the host, as its innermost convolution operator shows it."""

    operator: str
    step: str | None  # the `ProfilerStep` that it began in
    gpu_ns: tuple[int, ...]  # of each run of launches between two allocations
    _args: _Args

    def convolution(self) -> TorchConvolution:
        """Returns what the operator's inputs describe. Raises NotRecorded if they fall short."""
        args = self._args
        dims = _decoded(args.dims) or _decoded(args.old_dims)
        lists = map(_decoded, (args.types, args.strides, args.values))
        return recorded_convolution(self.operator, dims, *lists)


def operator_calls(content: bytes | bytearray, name: str) -> list[OperatorCall]:
    """Returns the convolutions of a trace, thread by thread in the order in which they began."""
    decoded = decode_trace(content, name, _Trace | list[_Event])
    operators: dict[object, list[_Span]] = defaultdict(list)
    launches: dict[object, list[_Span]] = defaultdict(list)
    work_ns: Counter[object] = Counter()
    steps: list[_Span] = []
    for event in decoded.trace_events if isinstance(decoded, _Trace) else decoded:
        category, span = (event.cat or "").lower(), _span(event)
        if span is None:
            continue
        if category in _STEP_CATEGORIES and span.name.startswith("ProfilerStep#"):
            steps.append(span)
        elif category in _OPERATOR_CATEGORIES:
            operators[event.pid, str(event.tid)].append(span)
        elif category in _CALL_CATEGORIES:
            launches[event.pid, str(event.tid)].append(span)
        elif category in _WORK_CATEGORIES and span.args.correlation is not None:
            work_ns[span.args.correlation] += span.end_ns - span.start_ns
    steps.sort(key=_START)
    calls = []
    for thread, spans in operators.items():
        spans.sort(key=lambda span: (span.start_ns, -span.end_ns))
        working = [span for span in launches[thread] if span.args.correlation in work_ns]
        working.sort(key=_START)
        for operator, nested in _innermost(spans):
            gpu_ns = _gpu_ns(_during(working, operator), nested, work_ns)
            calls.append(OperatorCall(operator.name, _step(steps, operator), gpu_ns, operator.args))
    return calls


_START = attrgetter("start_ns")
_NO_ARGS = _Args()


def _span(event: _Event) -> _Span | None:
    """Returns an event that has a usable start and length, in nanoseconds."""
    start, length = event.ts, event.dur
    if event.ph != "X" or start is None or length is None:
        return None
    try:
        if not (-LATEST_US < start < LATEST_US and 0 <= length < LATEST_US):
            return None
    except ArithmeticError:  # It is NaN, or has an exponent out of range.
        return None
    start_ns = round(start * 1000)
    return _Span(str(event.name), start_ns, start_ns + round(length * 1000), event.args or _NO_ARGS)


def _decoded(raw: msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _during(spans: Sequence[_Span], outer: _Span) -> Sequence[_Span]:
    first = bisect_left(spans, outer.start_ns, key=_START)
    return spans[first : bisect_left(spans, outer.end_ns, key=_START)]


def _innermost(operators: Sequence[_Span]) -> Iterator[tuple[_Span, Sequence[_Span]]]:
    """Yields each convolution operator that holds no other, with the operators that it holds."""
    rows = [row for row, span in enumerate(operators) if span.name in OPERATORS]
    for row, following in zip(rows, [*rows[1:], len(operators)], strict=False):
        end = bisect_left(operators, operators[row].end_ns, lo=row + 1, key=_START)
        if following >= end:
            yield operators[row], operators[row + 1 : end]


def _gpu_ns(
    launches: Sequence[_Span], nested: Sequence[_Span], work_ns: Counter[object]
) -> tuple[int, ...]:
    """Sums the work that an operator launched, in runs that end at each `aten::empty`.

    Between its two gradients, a backward operator allocates the second. Work that is no
    convolution, such as a copy or the sum for a bias, is launched by a nested operator.
    """
    others = [span for span in nested if "conv" not in span.name]
    allocations = [span.start_ns for span in others if span.name == "aten::empty"]
    runs_ns: Counter[int] = Counter()
    for launch in launches:
        if not any(span.start_ns <= launch.start_ns < span.end_ns for span in others):
            runs_ns[bisect_right(allocations, launch.start_ns)] += work_ns[launch.args.correlation]
    return tuple(runs_ns.values())


def _step(steps: Sequence[_Span], operator: _Span) -> str | None:
    row = bisect_right(steps, operator.start_ns, key=_START) - 1
    return steps[row].name if row >= 0 and operator.start_ns <= steps[row].end_ns else None
