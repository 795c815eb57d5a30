"""Carries out one run: takes the GPU, describes the machine, measures, and saves the result."""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Protocol

import bench
from bench.board.board import open_board
from bench.board.privacy import scrub
from bench.board.scheduler import busy_cores, busy_cpu_warning
from bench.board.taints import taints
from bench.board.variables import NVTX_VARIABLE
from bench.config.plan import Plan
from bench.errors import BenchError, MachineError
from bench.invocation import command
from bench.model.case import Case
from bench.model.summary import Summary
from bench.runner import progress, resume
from bench.runner.cases import CaseRunner, pending_record
from bench.runner.cudnns import CudnnInstall
from bench.runner.messages import Answer, DescribeDevice, Ended, Identify, Locate, Request
from bench.runner.process import START_TIMEOUT_NS, WorkerProcess
from bench.runner.tracing import forget_trace_notes, note_no_trace, why_no_trace
from bench.store.writer import RunWriter
from bench.text import printable

_NVTX_NOTE = (
    "With --nvtx every step carries a range. Under a profiler that takes host time, which is "
    "counted in these figures."
)


@dataclass(frozen=True)
class RunLabels:
    """The names that the user gives to this run and this board."""

    label: str | None = None
    board: str | None = None


class Procedure(Protocol):
    """The work that a run does while it holds the GPU: a sweep, or a diagnosis."""

    def select(
        self, plan: Plan, installs: Sequence[CudnnInstall], max_workspace_bytes: int
    ) -> Plan:
        """Returns the plan with the cases that a new run is to hold."""

    def measure(
        self, runner: CaseRunner, cases: Sequence[Case], run: RunWriter, no_trace: str | None
    ) -> None:
        """Measures the cases. `no_trace` says why CUPTI does not work, if it does not."""


def carry_out(
    procedure: Procedure,
    plan: Plan,
    installs: Sequence[CudnnInstall],
    run: RunWriter,
    labels: RunLabels,
    nvtx: bool = False,
    quick: bool = False,
) -> Summary:
    """Measures whatever the run still lacks. However it ends, what was measured is saved."""
    earlier = run.earlier
    if earlier is not None:
        resume.check_same_cases(earlier, plan)
        resume.check_quick(earlier, quick)
        resume.reopen_killed_cases(earlier)
        if earlier.complete:
            progress.say("This run is already complete.")
            return earlier

    with ExitStack() as stack:
        if nvtx:
            os.environ[NVTX_VARIABLE] = "1"
            stack.callback(os.environ.pop, NVTX_VARIABLE)
        baseline = installs[0].variables if installs else {}
        with closing(WorkerProcess(baseline)) as worker:
            gpu_uuid = _ask(worker, Locate())
            stack.enter_context(_gpu_lock(gpu_uuid))
            identity = _ask(worker, Identify())
            profile = worker.ask(DescribeDevice(), START_TIMEOUT_NS)  # A run can do without it.
            no_trace = why_no_trace(worker)
        cudnns = {install.label: _describe_cudnn(install) for install in installs}
        board = stack.enter_context(open_board(gpu_uuid))
        environment = _private(
            {**identity.environment, **board.describe(), "bench": bench.__version__}
        )
        if earlier is None:
            plan = procedure.select(plan, installs, identity.max_workspace_bytes)
            summary = _new_summary(plan, labels, environment, identity.max_workspace_bytes)
            summary.cudnns, summary.quick = cudnns, quick
            summary.device_profile = None if isinstance(profile, Ended) else profile
            if cudnns:
                summary.config = plan.config | {"cudnn": list(cudnns)}
        else:
            resume.check_same_stack(earlier, environment, cudnns)
            summary = earlier
        _add_warnings(summary, environment)
        run.begin(summary)
        if nvtx:
            run.add_note(_NVTX_NOTE)
        forget_trace_notes(run)
        if no_trace and not summary.quick:
            note_no_trace(run, no_trace)

        versions = " and ".join(cudnns) or environment["cudnn"]
        progress.say(f"{environment['device']}, cuDNN {versions}: saving in {run.path}")
        for warning in summary.warnings:
            progress.say(f"Warning: {warning}")
        if (cores := busy_cores()) and (busy := busy_cpu_warning(*cores)):
            progress.say(f"Warning: {busy}")
        try:
            runner = CaseRunner(summary.cases, installs, run, board)
            procedure.measure(runner, plan.cases, run, no_trace)
        except BaseException:
            _add_warnings(summary, environment)
            with suppress(BenchError):  # The journal has it all, if the disk is full.
                run.finish(complete=False)
            raise
        _add_warnings(summary, environment)
        run.finish(complete=True)
    return summary


def _ask(worker: WorkerProcess, request: Request[Answer]) -> Answer:
    answer = worker.ask(request, START_TIMEOUT_NS)
    if isinstance(answer, Ended):
        raise MachineError(
            f"Cannot open the GPU: {answer.reason}. Run `{command('doctor')}` to find the cause."
        )
    return answer


def _describe_cudnn(install: CudnnInstall) -> dict[str, Any]:
    with closing(WorkerProcess(install.variables)) as worker:
        environment = _ask(worker, Identify()).environment
    return _private({name: environment[name] for name in ("cudnn", "cudnn_cuda", "cudnn_path")})


def _new_summary(
    plan: Plan, labels: RunLabels, environment: dict[str, Any], max_workspace_bytes: int
) -> Summary:
    return Summary(
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        label=labels.label,
        board=labels.board or environment.get("model") or environment["device"],
        config=plan.config,
        overrides=[scrub(printable(each)) for each in plan.overrides],
        environment=environment,
        notes=[scrub(note) for note in plan.notes],
        cases=[pending_record(case, max_workspace_bytes) for case in plan.cases],
    )


def _add_warnings(summary: Summary, environment: dict[str, Any]) -> None:
    """Sets the run's warnings. A resumed run gets those of the machine then, and of it now."""
    found = (*taints(summary.environment, summary.cases), *taints(environment, summary.cases))
    summary.warnings = list(dict.fromkeys(found))


def _private(environment: dict[str, Any]) -> dict[str, Any]:
    return {
        name: scrub(value) if name.endswith("_path") and value else value
        for name, value in environment.items()
    }


@contextmanager
def _gpu_lock(gpu_uuid: str) -> Iterator[None]:
    """Waits for any other sweep on this GPU, whoever runs it. The lock dies with its process."""
    path = Path(tempfile.gettempdir(), f"bench-{gpu_uuid}.lock")
    try:
        descriptor = _open_shared(path)
    except OSError as error:
        progress.say(f"Cannot open {path} ({error.strerror}), so another sweep would go unnoticed.")
        yield
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.say(
                "Another sweep is using this GPU. Waiting for it to finish; Ctrl-C gives up."
            )
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _open_shared(path: Path) -> int:
    # In a shared folder, O_CREAT on another user's file is refused, so creating is a step apart.
    with suppress(FileExistsError):
        created = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        return created
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
