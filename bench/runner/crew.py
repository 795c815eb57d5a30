"""A worker that is replaced whenever a case may have spoilt it."""

from collections.abc import Iterable
from typing import TypeVar

from bench.errors import MachineError
from bench.model.summary import CaseRecord, Pass, Status
from bench.runner.messages import Ended, FreeWorkspace, Probed, Request, Start, Timed
from bench.runner.process import WorkerProcess

Answer = TypeVar("Answer")

# The first start compiles, and cuDNN is gigabytes to read from a slow card.
START_TIMEOUT_NS = 300_000_000_000
_START_TRIES = 2
# CUDA errors stick, and a kernel that writes wrong numbers may have written them anywhere.
_SPOILING = (Status.FAILED, Status.CRASHED, Status.TIMEOUT, Status.WRONG, Status.OUT_OF_MEMORY)


class RestartingWorker:
    """At most one live worker, with one set of environment variables. A context manager."""

    def __init__(
        self, env: Iterable[tuple[str, str]] = (), records: Iterable[CaseRecord] = ()
    ) -> None:
        """`records` are the cases to come. Each worker starts with enough workspace for all."""
        self._env = dict(env)
        self._first_request = Start(max(map(_workspace_bytes, records), default=0))
        self._worker: WorkerProcess | None = None
        self._cannot_start: Ended | None = None

    def ask(self, request: Request, expected: type[Answer], timeout_ns: int) -> Answer | Ended:
        """Starts a worker if need be; the timeout begins after that."""
        if self._worker is None and self._cannot_start is None:
            self._cannot_start = self._start()
        if self._cannot_start is not None:
            return self._cannot_start
        assert self._worker is not None
        answer = self._worker.ask(request, timeout_ns)
        if _may_have_spoilt(answer):
            self.close()
        assert isinstance(answer, expected | Ended)
        return answer

    def free_workspace(self, timeout_ns: int) -> None:
        """Has the worker, if there is one, give its workspace back."""
        if self._worker is not None:
            self.ask(FreeWorkspace(), bool, timeout_ns)

    def close(self) -> None:
        """Ends the worker, if there is one."""
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()

    def __enter__(self) -> "RestartingWorker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> Ended | None:
        """A failure to start is the machine's, unless this crew's variables may be to blame."""
        for _ in range(_START_TRIES):
            self._worker = WorkerProcess(self._env)
            try:
                answer = self._worker.ask(self._first_request, START_TIMEOUT_NS)
            except MachineError as error:
                answer = Ended(Status.FAILED, str(error))
            if not isinstance(answer, Ended):
                return None
            reason = answer.reason
            self.close()
        if not self._env:
            raise MachineError(f"A worker cannot open the GPU: {reason}")
        return Ended(Status.FAILED, f"no worker starts with these variables: {reason}")


def _workspace_bytes(record: CaseRecord) -> int:
    """What the case was given or, before its probe, what it may be given."""
    if record.workspace_given_bytes is not None:
        return record.workspace_given_bytes
    return record.workspace_limit_bytes or 0


def _may_have_spoilt(answer: object) -> bool:
    """A failed capture counts too: cuDNN's own CUDA runtime may keep that error for later."""
    if isinstance(answer, Timed):
        return answer.repeat.passes[Pass.GRAPH].reason is not None
    if isinstance(answer, Probed) and answer.status is Status.OK:
        return answer.kernels is None
    return isinstance(answer, Ended | Probed) and answer.status in _SPOILING
