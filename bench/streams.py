"""Guards standard output and error, so that trouble with them cannot falsify an exit status."""

import contextlib
import errno
import io
import os
import select
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from bench.errors import MachineError

_VERDICTS = (None, 0, 1)


class _Sink(io.FileIO):
    """A file that records its first failure and from then on discards whatever it is given."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        view = memoryview(data).cast("B")
        unwritten = view
        while unwritten and self.failure is None:
            try:
                unwritten = unwritten[os.write(self.fileno(), unwritten) :]
            except BlockingIOError:
                select.select([], [self], [])
            except OSError as error:
                self.failure = error
        return len(view)


@contextlib.contextmanager
def guarded_streams() -> Iterator[None]:
    """Lets a command run to its end whatever becomes of its output.

    A reader that closed the pipe, as `head` does, has all that it wanted, so the command's own
    status stands. Output that was lost in any other way gives a message and status 3.
    """
    sys.stdout, stdout = _guarded(sys.stdout)
    sys.stderr, _ = _guarded(sys.stderr)
    status: str | int | None = 0
    try:
        yield
    except SystemExit as ending:
        status = ending.code
    sys.stdout.flush()
    if stdout.failure and stdout.failure.errno != errno.EPIPE and status in _VERDICTS:
        print(
            f"error: Cannot write the output: {stdout.failure.strerror}. "
            "Make room, or send it somewhere else.",
            file=sys.stderr,
        )
        status = MachineError.exit_status
    sys.exit(status)


def _guarded(stream: TextIO | None) -> tuple[TextIO, _Sink]:
    """Wraps a stream in a `_Sink`. Python gives None for one that was closed at start-up."""
    if stream is None:
        sink = _Sink(os.devnull, "w")
        return io.TextIOWrapper(io.BufferedWriter(sink), "utf-8", "replace"), sink
    sink = _Sink(stream.fileno(), "w", closefd=False)
    by_line = bool(stream.line_buffering or getattr(stream, "write_through", False))
    buffer = io.BufferedWriter(sink)
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=by_line), sink
