"""One sweep from start to end: the machine, the run folder, the stages."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, TypeVar

import bench
from bench.board.board import Board, open_board
from bench.board.privacy import scrub
from bench.board.taints import taints
from bench.board.variables import NVTX_VARIABLE
from bench.config.plan import Plan
from bench.errors import BenchError, MachineError
from bench.model.case import WorkspaceRule
from bench.model.records import new_record
from bench.model.summary import Summary
from bench.runner import progress
from bench.runner.crew import START_TIMEOUT_NS
from bench.runner.cudnns import CudnnInstall
from bench.runner.lock import gpu_lock
from bench.runner.messages import Ended, Identify, Identity, Locate, Request
from bench.runner.process import WorkerProcess
from bench.runner.sweep import resume
from bench.runner.sweep.supervisor import Supervisor
from bench.runner.sweep.trace_stage import forget_trace_notes, note_no_trace, why_no_trace
from bench.store.writer import RunWriter
from bench.text import printable

Answer = TypeVar("Answer")

_NVTX_NOTE = (
    "With --nvtx every step carries a range. Under a profiler that takes host time, which is "
    "counted in these figures."
)


@dataclass(frozen=True)
class RunLabels:
    """What the user calls this run and this board."""

    label: str | None = None
    board: str | None = None


class Stages:
    """What a run does while it holds the GPU. A diagnosis does something else."""

    def narrow(self, plan: Plan, copies: Sequence[CudnnInstall], max_workspace_bytes: int) -> Plan:
        """The cases that the run is to hold."""
        return plan

    def complete(
        self,
        plan: Plan,
        copies: Sequence[CudnnInstall],
        run: RunWriter,
        board: Board,
        no_trace: str | None,
    ) -> None:
        """Measures them. `no_trace` is why CUPTI does not work, if it does not."""
        supervisor = Supervisor(plan.cases, copies, run, board)
        supervisor.complete()
        if not no_trace:
            supervisor.trace()


def run_sweep(
    plan: Plan,
    copies: Sequence[CudnnInstall],
    run: RunWriter,
    labels: RunLabels,
    nvtx: bool = False,
    stages: Stages | None = None,
) -> Summary:
    """Measures whatever the run still lacks. However it ends, what was measured is saved."""
    earlier, stages = run.earlier, stages or Stages()
    if earlier is not None:
        resume.check_same_cases(earlier, plan)
        resume.reopen_killed_cases(earlier)
        if earlier.complete:
            progress.say("This run is already complete.")
            return earlier

    with ExitStack() as stack:
        if nvtx:
            os.environ[NVTX_VARIABLE] = "1"
            stack.callback(os.environ.pop, NVTX_VARIABLE)
        baseline = copies[0].variables if copies else {}
        with closing(WorkerProcess(baseline)) as worker:
            gpu_uuid = _ask(worker, Locate(), str)
            stack.enter_context(gpu_lock(gpu_uuid, progress.say))
            identity = _ask(worker, Identify(), Identity)
            no_trace = why_no_trace(worker)
        cudnns = {copy.label: _describe_copy(copy) for copy in copies}
        board = stack.enter_context(open_board(gpu_uuid))
        environment = _private(
            {**identity.environment, **board.describe(), "bench": bench.__version__}
        )
        if earlier is None:
            plan = stages.narrow(plan, copies, identity.max_workspace_bytes)
            summary = _new_summary(plan, labels, environment, identity.max_workspace_bytes)
            summary.cudnns = cudnns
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
        if no_trace:
            note_no_trace(run, no_trace)

        versions = " and ".join(cudnns) or environment["cudnn"]
        progress.say(f"{environment['device']}, cuDNN {versions}: saving in {run.path}")
        for warning in summary.warnings:
            progress.say(f"Warning: {warning}")
        try:
            stages.complete(plan, copies, run, board, no_trace)
        except BaseException:
            _add_warnings(summary, environment)
            with suppress(BenchError):  # The journal has it all, if the disk is full.
                run.finish(complete=False)
            raise
        _add_warnings(summary, environment)
        run.finish(complete=True)
    return summary


def _ask(worker: WorkerProcess, request: Request, expected: type[Answer]) -> Answer:
    answer = worker.ask(request, START_TIMEOUT_NS)
    if isinstance(answer, Ended):
        raise MachineError(
            f"Cannot open the GPU: {answer.reason}. Run `bench doctor` to find the cause."
        )
    assert isinstance(answer, expected)
    return answer


def _describe_copy(copy: CudnnInstall) -> dict[str, Any]:
    with closing(WorkerProcess(copy.variables)) as worker:
        environment = _ask(worker, Identify(), Identity).environment
    return _private({name: environment[name] for name in ("cudnn", "cudnn_cuda", "cudnn_path")})


def _new_summary(
    plan: Plan, labels: RunLabels, environment: dict[str, Any], max_workspace_bytes: int
) -> Summary:
    records = [new_record(case) for case in plan.cases]
    for case, record in zip(plan.cases, records, strict=True):
        if case.workspace is WorkspaceRule.MAX:
            record.workspace_limit_bytes = max_workspace_bytes
    return Summary(
        started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        label=labels.label,
        board=labels.board or environment.get("model") or environment["device"],
        config=plan.config,
        overrides=[scrub(printable(each)) for each in plan.overrides],
        environment=environment,
        notes=[scrub(note) for note in plan.notes],
        cases=records,
    )


def _add_warnings(summary: Summary, environment: dict[str, Any]) -> None:
    """A resumed run is tainted by the machine as it was at the start, and as it is now."""
    found = (*taints(summary.environment, summary.cases), *taints(environment, summary.cases))
    summary.warnings = list(dict.fromkeys(found))


def _private(environment: dict[str, Any]) -> dict[str, Any]:
    return {
        name: scrub(value) if name.endswith("_path") and value else value
        for name, value in environment.items()
    }
