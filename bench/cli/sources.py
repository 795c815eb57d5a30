"""Opens the runs that `compare` and `history` are given: `RUN`, or `RUN@LABEL` for one cuDNN."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.analysis.comparison.matching import check_unique_ids
from bench.errors import InputError
from bench.model.records import split_by_cudnn
from bench.model.summary import SUMMARY, Summary
from bench.store.reader import read_summary
from bench.text import printable, quote


@dataclass(frozen=True)
class OpenedRun:
    """A run that was named on the command line, and the cuDNN that `@LABEL` asked for."""

    path: Path
    label: str | None
    summary: Summary
    copies: dict[str, Summary]  # empty unless it measured several cuDNNs

    @property
    def name(self) -> str:
        """The run's path, made safe to print in a message."""
        return printable(str(self.path))

    @property
    def chosen_label(self) -> str | None:
        """The label of the cuDNN that was asked for, or else that of the baseline."""
        return self.label or next(iter(self.copies), None)

    @property
    def chosen(self) -> Summary:
        """The chosen cuDNN's part of the run, as an ordinary summary."""
        return self.summary if self.chosen_label is None else self.copies[self.chosen_label]

    def same_run_as(self, other: "OpenedRun") -> bool:
        """Returns whether both arguments name one summary, directly or by its folder."""
        first, second = (
            each / SUMMARY if each.is_dir() else each for each in (self.path, other.path)
        )
        return first.samefile(second)


def open_source(argument: str) -> OpenedRun:
    """Opens `RUN` or `RUN@LABEL`. If a file has the whole name, `@` and all, that file is meant."""
    path, label = argument, None
    head, at, tail = argument.rpartition("@")
    if at and not os.path.exists(argument) and os.path.exists(head):
        path, label = head, tail
    summary = read_summary(Path(path))
    check_unique_ids(summary.cases, printable(path))
    copies = split_by_cudnn(summary)
    if label is not None and label not in copies:
        step = (
            f"Choose from {printable(', '.join(copies))}."
            if copies
            else "It measured only one, so leave out the @ and what follows."
        )
        raise InputError(f"{printable(path)} has no cuDNN labelled {quote(label)}. {step}")
    return OpenedRun(Path(path), label, summary, copies)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turns Python's garbage collector off while runs are read and compared.

    Summaries hold millions of objects and no cycles, and scanning them would double the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.freeze()  # Or the next collection would scan everything that is still held.
            gc.enable()
