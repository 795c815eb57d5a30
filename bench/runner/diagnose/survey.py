"""Times a config's cases briefly, to find those that lose most. Nothing of it is saved."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bench.analysis.groups import partition
from bench.model.case import Case, Sampling, WorkspaceRule
from bench.model.records import new_record
from bench.model.summary import FAULTS, CaseRecord, Status
from bench.runner import progress
from bench.runner.crew import RestartingWorker
from bench.runner.cudnns import CudnnInstall
from bench.runner.messages import Ended, Probe, Probed, Time, Timed

_BUDGET_S = 30
_DURATION_NS, _WARMUP_NS = 20_000_000, 5_000_000


@dataclass
class Survey:
    """The cases that were timed, and how many were not."""

    timed: list[CaseRecord] = field(default_factory=list)
    faulty: int = 0
    unreached: int = 0


def survey(
    cases: Sequence[Case], copies: Sequence[CudnnInstall], max_workspace_bytes: int
) -> Survey:
    """Small layers go first: they are the likeliest to idle, and time may run out."""
    variables = {copy.label: tuple(copy.variables.items()) for copy in copies}
    ordered = sorted(cases, key=lambda case: case.geometry.flops)
    by_env = partition(ordered, lambda case: case.env + variables.get(case.cudnn or "", ()))
    found, seen = Survey(), set[object]()
    with progress.stage(f"Looking for the worst of {len(cases)} cases", len(cases)) as advance:
        for env, members in by_env.items():
            deadline = time.monotonic() + _BUDGET_S / len(by_env)
            with RestartingWorker(env) as crew:
                for done, case in enumerate(members):
                    if done and time.monotonic() > deadline:
                        found.unreached += len(members) - done
                        break
                    record = new_record(case)
                    if case.workspace is WorkspaceRule.MAX:
                        record.workspace_limit_bytes = max_workspace_bytes
                    _time_once(crew, _brief(case), record, seen)
                    found.faulty += record.status in FAULTS
                    found.timed += [record] if record.repeats else []
                    advance(1)
    return found


def _brief(case: Case) -> Case:
    sampling = case.sampling
    return replace(
        case,
        sampling=Sampling(
            duration_ns=min(sampling.duration_ns, _DURATION_NS),
            warmup_ns=min(sampling.warmup_ns, _WARMUP_NS),
            timeout_ns=sampling.timeout_ns,
        ),
    )


def _time_once(crew: RestartingWorker, case: Case, record: CaseRecord, seen: set[object]) -> None:
    """A case that runs what an earlier one did is left out."""
    timeout_ns = case.sampling.timeout_ns
    probed = crew.ask(Probe(case, record.workspace_limit_bytes), Probed, timeout_ns)
    if isinstance(probed, Ended) or probed.ready is None:
        record.status = probed.status
        return
    resolved = probed.ready.choice.resolved
    work = (replace(case, layer="", count=1, algorithm=resolved.algorithm, workspace=0), resolved)
    if work in seen:
        return
    seen.add(work)
    timed = crew.ask(Time(probed.ready, clock_moves=False), Timed, timeout_ns)
    if isinstance(timed, Ended):
        record.status = timed.status
        return
    record.status, record.resolved, record.repeats = Status.OK, resolved, [timed.repeat]
    record.blocking_call = timed.blocking_call
