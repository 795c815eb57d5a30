"""Starts worker processes and talks to them. A worker's death or silence becomes an answer."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from multiprocessing import Pipe

from bench.errors import MachineError
from bench.invocation import command
from bench.model.summary import Pass, Status
from bench.runner.messages import Answer, Ended, FreeWorkspace, Probed, Request, Start, Timed
from bench.units import format_ns

# The first start compiles, and cuDNN is gigabytes to read from a slow card.
START_TIMEOUT_NS = 300_000_000_000

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[3:]; from bench.worker.main import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]))"
)
_START_TRIES = 2
_EXIT_WAIT_S = 10
_LAST_OUTPUT_BYTES = 2000
# By return code: the signals of a shutdown, a person or the out-of-memory killer, and of no bug.
_FROM_OUTSIDE = {
    -each.value: each.name
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM)
}
# What cuDNN prints before it aborts for want of one of its own libraries.
_MISSING_LIBRARY = re.compile(r"Could not load library|Unable to load any of|Cannot load symbol")
# CUDA errors stick, and a kernel that writes wrong numbers may have written them anywhere.
_SPOILING = (Status.FAILED, Status.CRASHED, Status.TIMEOUT, Status.WRONG, Status.OUT_OF_MEMORY)


class WorkerSilentError(Exception):
    """The worker gave no answer in time, and has been killed."""


class WorkerDiedError(Exception):
    """The worker ended before it answered. `output` is the last of what it printed."""

    def __init__(self, returncode: int | None, output: str) -> None:
        super().__init__(returncode, output)
        self.returncode = returncode
        self.output = output


class WorkerProcess:
    """One worker process. It has a session of its own, so Ctrl-C reaches only the supervisor."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._output = _scratch_file()
        self._connection, theirs = Pipe()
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

    def ask(self, request: Request[Answer], timeout_ns: int) -> Answer | Ended:
        """Returns the worker's answer, which is `Ended` if it dies or stays silent.

        Raises a `MachineError` if the machine is at fault rather than the request.
        """
        try:
            return self.exchange(request, timeout_ns)
        except WorkerSilentError:
            reason = f"no answer in {format_ns(timeout_ns)}; if it is only slow, raise `timeout`"
            return Ended(Status.TIMEOUT, reason)
        except WorkerDiedError as death:
            return _crashed(death)

    def exchange(self, request: Request[Answer], timeout_ns: int) -> Answer | Ended:
        """Does the same as `ask`, but raises `WorkerDiedError` or `WorkerSilentError`."""
        os.ftruncate(self._output, 0)
        os.lseek(self._output, 0, os.SEEK_SET)
        try:
            self._connection.send(request)
            if not self._connection.poll(timeout_ns / 1e9):
                raise WorkerSilentError
            answer: Answer | Ended | MachineError = self._connection.recv()
        except (EOFError, OSError):
            self._wait()
            raise WorkerDiedError(self._process.returncode, self._last_output()) from None
        except BaseException:
            self._process.kill()  # It is in the middle of something, and nobody will wait for it.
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

    def _last_output(self) -> str:
        start = max(0, os.fstat(self._output).st_size - _LAST_OUTPUT_BYTES)
        return os.pread(self._output, _LAST_OUTPUT_BYTES, start).decode(errors="replace")


class RestartingWorker:
    """A worker whose process starts on demand, and is replaced when a case may have spoilt it."""

    def __init__(self, env: Iterable[tuple[str, str]] = (), workspace_bytes: int = 0) -> None:
        """Starts nothing yet. Each process will get `env`, and reserve that much workspace."""
        self._env = dict(env)
        self._first_request = Start(workspace_bytes)
        self._process: WorkerProcess | None = None
        self._cannot_start: Ended | None = None

    def ask(self, request: Request[Answer], timeout_ns: int) -> Answer | Ended:
        """Returns the answer. If a process has to start first, the timeout begins after that."""
        if self._process is None and self._cannot_start is None:
            self._cannot_start = self._start()
        if self._cannot_start is not None:
            return self._cannot_start
        assert self._process is not None
        answer = self._process.ask(request, timeout_ns)
        if _may_have_spoilt(answer):
            self.close()
        return answer

    def free_workspace(self, timeout_ns: int) -> None:
        """Has the process, if there is one, give its workspace back."""
        if self._process is not None:
            self.ask(FreeWorkspace(), timeout_ns)

    def close(self) -> None:
        """Ends the process, if there is one."""
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def __enter__(self) -> "RestartingWorker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> Ended | None:
        """Starts a process. A failure is the machine's, unless the variables may be to blame."""
        for _ in range(_START_TRIES):
            self._process = WorkerProcess(self._env)
            try:
                answer = self._process.ask(self._first_request, START_TIMEOUT_NS)
            except MachineError as error:
                answer = Ended(Status.FAILED, str(error))
            if not isinstance(answer, Ended):
                return None
            reason = answer.reason
            self.close()
        if not self._env:
            raise MachineError(f"A worker cannot open the GPU: {reason}")
        return Ended(Status.FAILED, f"no worker starts with these variables: {reason}")


def _may_have_spoilt(answer: object) -> bool:
    """Says whether the process that gave this answer may be unfit for another case.

    A failed capture counts too, since cuDNN's own CUDA runtime may keep that error for later.
    """
    if isinstance(answer, Timed):
        graph = answer.repeat.passes.get(Pass.GRAPH)
        return graph is not None and graph.reason is not None
    if isinstance(answer, Probed) and answer.status is Status.OK:
        return answer.kernels is None
    return isinstance(answer, Ended | Probed) and answer.status in _SPOILING


def _scratch_file() -> int:
    """Opens a file for a worker's output, in memory if possible, where no full disk can hide it."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("bench-worker")
    try:
        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())
    except OSError as error:
        raise MachineError(
            f"Cannot make a temporary file: {error.strerror}. Free some space, or set TMPDIR."
        ) from None


def _crashed(death: WorkerDiedError) -> Ended:
    lines = [line.strip() for line in death.output.splitlines()]
    kept = 1 if death.returncode == 1 else 2  # a traceback's last line says it all
    last_words = " ".join([line for line in lines if line][-kept:])[-300:]
    if _MISSING_LIBRARY.search(last_words):
        raise MachineError(
            f"The cuDNN install is broken: {last_words}\nRun `{command('doctor')}` for the fix."
        ) from None
    reason = f"the worker {_how_it_ended(death.returncode)}"
    killed_by = _FROM_OUTSIDE.get(death.returncode or 0)
    return Ended(Status.CRASHED, f"{reason}: {last_words}" if last_words else reason, killed_by)


def _how_it_ended(returncode: int | None) -> str:
    if returncode is None:
        return "hung up"
    if returncode >= 0:
        return f"exited with status {returncode}"
    if returncode == -signal.SIGKILL:
        return "was killed (SIGKILL), which is what the kernel does when memory runs out"
    names = {member.value: member.name for member in signal.Signals}
    return f"died of {names.get(-returncode, f'signal {-returncode}')}"
