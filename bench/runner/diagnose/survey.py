"""Times a config's cases briefly, to find those that lose most. Nothing of it is saved."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bench.model.case import Case, Sampling
from bench.model.summary import FAULTS, CaseRecord
from bench.runner import progress
from bench.runner.cases import CaseRunner, pending_record
from bench.runner.cudnns import CudnnInstall
from bench.runner.messages import Ready
from bench.runner.process import RestartingWorker
from bench.text import counted

_BUDGET_S = 30
_DURATION_NS, _WARMUP_NS = 20_000_000, 5_000_000


@dataclass
class Survey:
    """The rows of the cases that a survey timed, and the counts of those that it did not."""

    timed: list[CaseRecord] = field(default_factory=list)
    faulty: int = 0
    unreached: int = 0


def survey(
    cases: Sequence[Case], installs: Sequence[CudnnInstall], max_workspace_bytes: int
) -> Survey:
    """Times each case once, for as long as the budget lasts.

    Small layers go first, since they are the likeliest to idle.
    """
    ordered = sorted(map(_brief, cases), key=lambda case: case.geometry.flops)
    runner = CaseRunner((pending_record(case, max_workspace_bytes) for case in ordered), installs)
    groups = runner.by_variables(ordered)
    found, seen = Survey(), set[object]()
    with progress.stage(
        f"Looking for the worst of {counted(len(cases), 'case')}", len(cases)
    ) as advance:
        for variables, group in groups.items():
            deadline = time.monotonic() + _BUDGET_S / len(groups)
            # No workspace is reserved, since the cases that want most may never be reached.
            with RestartingWorker(variables) as worker:
                for done, case in enumerate(group):
                    if done and time.monotonic() > deadline:
                        found.unreached += len(group) - done
                        break
                    ready = runner.probe(worker, case)
                    if ready and _work_of(ready) not in seen:
                        seen.add(_work_of(ready))
                        runner.time(worker, case)
                    record = runner.record(case)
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


def _work_of(ready: Ready) -> object:
    """Returns a key that is equal for cases that run the same thing under different names."""
    resolved = ready.choice.resolved
    nameless = replace(ready.case, layer="", count=1, algorithm=resolved.algorithm, workspace=0)
    return nameless, resolved
