"""Shows progress on stderr, as a bar on a terminal and as plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

_LINE_EVERY_S = 10
_LINE_EVERY_PART = 0.25  # A stage of any length then prints at most five lines.


def say(message: str) -> None:
    """Prints one line on stderr. A terminal that has gone away must not end the sweep."""
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


@contextmanager
def stage(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that reports that much of `total` done.

    Nothing is drawn between those calls, so no thread competes with a measurement.
    """
    began = time.monotonic()
    done = 0.0
    with (_bar if sys.stderr.isatty() else _lines)(title) as show:

        def advance(amount: float) -> None:
            nonlocal done
            done = min(total, done + amount)
            left_s = (time.monotonic() - began) * (total - done) / done
            with suppress(OSError):
                show(done / total, f"{timedelta(seconds=round(left_s))} left")

        yield advance


@contextmanager
def _lines(title: str) -> Iterator[Callable[[float, str], None]]:
    say(title)
    last, shown = time.monotonic(), 0.0

    def show(part: float, left: str) -> None:
        nonlocal last, shown
        is_news = not shown or shown + _LINE_EVERY_PART <= part < 1
        if is_news and time.monotonic() - last >= _LINE_EVERY_S:
            last, shown = time.monotonic(), part
            say(f"{title}: {part:.0%}, {left}")

    yield show


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    bar = Progress(
        *("{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=1, left="")
    bar.start()
    try:
        yield lambda part, left: bar.update(task, completed=part, left=left, refresh=True)
    finally:
        with suppress(OSError):
            bar.stop()
