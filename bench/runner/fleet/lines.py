"""Shows a line of progress for each board on stderr."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from bench.runner.progress import say
from bench.text import elide, printable

_WIDEST_NAME = 30

ShowLine = Callable[[str, str], None]  # It takes a host, and what that board is doing.


@contextmanager
def board_lines(hosts: Sequence[str]) -> Iterator[ShowLine]:
    """Yields a function that sets a board's line.

    A terminal keeps one line for each board. Elsewhere a line is printed whenever it changes.
    """
    names = {host: elide(printable(host), _WIDEST_NAME) for host in hosts}
    width = max(map(len, names.values()), default=0)
    lines: dict[str, str] = {}
    with _in_place(lines) if sys.stderr.isatty() else _appended(lines) as draw:

        def show(host: str, text: str) -> None:
            line = f"{names[host]:{width}}  {printable(text)}"
            if lines.get(host) != line:
                lines[host] = line
                draw(host)

        yield show


@contextmanager
def _appended(lines: dict[str, str]) -> Iterator[Callable[[str], None]]:
    yield lambda host: say(lines[host])


@contextmanager
def _in_place(lines: dict[str, str]) -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)

    def draw(_: str) -> None:
        shown = list(lines.values())
        room = max(2, console.height - 2)
        if len(shown) > room:
            shown[room - 1 :] = [f"{len(shown) - room + 1:,} more boards"]
        with suppress(OSError):
            live.update(Text("\n".join(shown), no_wrap=True, overflow="ellipsis"), refresh=True)

    live.start()
    try:
        yield draw
    finally:
        with suppress(OSError):
            live.stop()
