"""The supervisor's end of a worker process. A worker's death or silence becomes an answer."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe

from bench.errors import MachineError
from bench.model.summary import Status
from bench.runner.messages import Ended, Request
from bench.units import format_ns

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:]; from bench.worker.main import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]))"
)
_EXIT_WAIT_S = 10
_LAST_WORDS_BYTES = 2000
# By return code: the signals of a shutdown, a person or the out-of-memory killer, and of no bug.
_FROM_OUTSIDE = {
    -each.value: each.name
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
}
# What cuDNN prints before it aborts for want of one of its own libraries.
_MISSING_LIBRARY = re.compile(r"Could not load library|Unable to load any of|Cannot load symbol")


class WorkerProcess:
    """One worker. It has a session of its own, so Ctrl-C reaches only the supervisor."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._connection, theirs = Pipe()
        self._output = _scratch_file()
        arguments = [str(theirs.fileno()), str(os.getpid()), *map(os.path.abspath, sys.path)]
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _BOOTSTRAP, *arguments],
                    # Idle BLAS threads spin, and would compete with the launching thread.
                    env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **env},
                    stdin=subprocess.DEVNULL,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except OSError as error:
                raise MachineError(
                    f"Cannot start a worker process: {error.strerror}. Close other programs."
                ) from None

    def ask(self, request: Request, timeout_ns: int) -> object:
        """The worker's answer, or `Ended`. Raises if the machine is at fault."""
        os.ftruncate(self._output, 0)
        os.lseek(self._output, 0, os.SEEK_SET)
        try:
            self._connection.send(request)
            if not self._connection.poll(timeout_ns / 1e9):
                self._process.kill()
                reason = (
                    f"no answer in {format_ns(timeout_ns)}; if it is only slow, raise `timeout`"
                )
                return Ended(Status.TIMEOUT, reason)
            answer = self._connection.recv()
        except (EOFError, OSError):
            return self._post_mortem()
        except BaseException:
            self._process.kill()  # Interrupted: it is in the middle of something.
            raise
        if isinstance(answer, MachineError):
            raise answer
        return answer

    def close(self) -> None:
        """Lets an idle worker exit, and kills one that does not."""
        if self._connection.closed:
            return
        self._connection.close()
        os.close(self._output)
        try:
            self._wait()
        finally:
            self._process.kill()
            self._wait()

    def _wait(self) -> None:
        # A process stuck in the driver can outlast even SIGKILL for a while.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_WAIT_S)

    def _post_mortem(self) -> Ended:
        self._wait()
        size = os.fstat(self._output).st_size
        output = os.pread(self._output, _LAST_WORDS_BYTES, max(0, size - _LAST_WORDS_BYTES))
        lines = [line.strip() for line in output.decode(errors="replace").splitlines()]
        kept = 1 if self._process.returncode == 1 else 2  # a traceback's last line says it all
        last_words = " ".join([line for line in lines if line][-kept:])[-300:]
        if _MISSING_LIBRARY.search(last_words):
            raise MachineError(
                f"The cuDNN install is broken: {last_words}\nRun `bench doctor` for the fix."
            )
        reason = f"the worker {_how_it_ended(self._process.returncode)}"
        killed_by = _FROM_OUTSIDE.get(self._process.returncode)
        return Ended(Status.CRASHED, f"{reason}: {last_words}" if last_words else reason, killed_by)


def _scratch_file() -> int:
    """In memory where this Python can, so that a full disk cannot hide why a worker died."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("bench-worker")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _how_it_ended(returncode: int | None) -> str:
    if returncode is None:
        return "hung up"
    if returncode >= 0:
        return f"exited with status {returncode}"
    if returncode == -signal.SIGKILL:
        return "was killed (SIGKILL), which is what the kernel does when memory runs out"
    names = {member.value: member.name for member in signal.Signals}
    return f"died of {names.get(-returncode, f'signal {-returncode}')}"
