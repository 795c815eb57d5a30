"""Probes and times cases in a sweep's own workers, so that a crash costs one case."""

from bench.model.case import Case
from bench.model.summary import FAULTS, Repeat, Status
from bench.runner.messages import Ended, Probe, Probed, Ready, Time
from bench.runner.process import RestartingWorker
from tests.gpu_check.findings import Findings

_TIMEOUT_NS = 15_000_000_000


def probe(
    worker: RestartingWorker, findings: Findings, case: Case, limit_bytes: int | None = None
) -> Probed:
    """What the probe learnt. A case that is wrong, fails, crashes or hangs fails the check."""
    answer = worker.ask(Probe(case, limit_bytes), _TIMEOUT_NS)
    probed = Probed(answer.status, answer.reason) if isinstance(answer, Ended) else answer
    if probed.status in FAULTS:
        _blame(findings, case, probed.status, probed.reason)
    return probed


def time_once(worker: RestartingWorker, findings: Findings, ready: Ready) -> Repeat | None:
    """One repeat. A case that passed the probe and cannot be timed fails the check."""
    answer = worker.ask(Time(ready, clock_moves=True), _TIMEOUT_NS)
    if isinstance(answer, Ended):
        _blame(findings, ready.case, answer.status, answer.reason)
        return None
    return answer.repeat


def ready_cases(findings: Findings, cases: list[Case]) -> list[Ready]:
    """Probes cases that any GPU should run."""
    with RestartingWorker() as worker:
        answers = [probe(worker, findings, case) for case in cases]
    for case, probed in zip(cases, answers, strict=True):
        if probed.ready is None and probed.status not in FAULTS:
            findings.inconclusive(f"{case.id} is {probed.status.value}: {probed.reason}")
    return [probed.ready for probed in answers if probed.ready]


def _blame(findings: Findings, case: Case, status: Status, reason: str | None) -> None:
    findings.expect(False, f"{case.id} is {status.value}: {reason}")
