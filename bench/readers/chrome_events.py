"""Turns the events of a trace in Chrome's JSON into the columns of a timeline."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.chrome_json import LATEST_US, Event
from bench.errors import InputError
from bench.model.columns import Ints
from bench.model.timeline import Timeline, TraceSource
from bench.trace.builder import TimelineBuilder


class EventReader:
    """A builder of one timeline, which numbers threads and notes how fine the file's times are."""

    def __init__(self) -> None:
        self.builder = TimelineBuilder()
        self._fractional = False
        self._threads: dict[tuple[object, object], int] = {}

    def host_spans(self, events: Sequence[Event]) -> dict[str, Any]:
        """Returns the columns of `spans`, and each event's thread."""
        known = self._threads
        threads = [known.setdefault((each.pid, str(each.tid)), len(known)) for each in events]
        return {"thread": threads, **self.spans(events)}

    def spans(self, events: Sequence[Event]) -> dict[str, Ints]:
        """Returns the columns `start_ns`, `end_ns` and `name`."""
        start_ns = self._nanoseconds([event.ts for event in events])
        end_ns = start_ns + self._nanoseconds([event.dur for event in events])
        names = self.builder.names(str(event.name) for event in events)
        return {"start_ns": start_ns, "end_ns": end_ns, "name": names}

    def build(self, source: TraceSource) -> Timeline:
        """Returns the timeline. One in whole microseconds says so."""
        if not self._fractional:
            limits = (*source.limits, "anything shorter than 1 µs")
            source = replace(source, limits=limits, clock_error_ns=1000)
        return self.builder.build(source)

    def _nanoseconds(self, microseconds: Sequence[Any]) -> Ints:
        earliest, latest = min(microseconds, default=0), max(microseconds, default=0)
        if not -LATEST_US < earliest <= latest < LATEST_US:
            raise OverflowError
        times_ns = np.array([round(value * 1000) for value in microseconds], np.int64)
        self._fractional = self._fractional or bool((times_ns % 1000).any())
        return times_ns


@contextmanager
def usable_numbers(path: Path, what: str) -> Iterator[None]:
    """Turns a value that is no number into an error. `what` names the event, as "an event"."""
    try:
        yield
    except (TypeError, ValueError, ArithmeticError):
        raise InputError(
            f"{path} has {what} whose ts, dur or args are missing or are not usable numbers. "
            "Export the trace again."
        ) from None
