"""Hands a sweep's own calls to another timer. Its figures are reported and never judged."""

from collections.abc import Callable
from functools import partial

from bench.gpu.context import GpuContext
from bench.gpu.loop import replay
from bench.gpu.timer import Timer
from bench.runner.messages import Probe, Time
from bench.worker.passes import time_case
from bench.worker.probe import probe
from bench.worker.workload import Workload
from tests.gpu_check.cases import name_of, yardsticks
from tests.gpu_check.findings import CannotRun, Findings, Scale

# Given one iteration and the stream that it runs on, gives nanoseconds by column.
Peer = Callable[[Callable[[], object], int], dict[str, float]]


def report_beside(findings: Findings, scale: Scale, name: str, peer: Peer) -> None:
    """The GPU is opened before the peer is imported, so that it cannot bring another cuDNN."""
    with GpuContext() as context, Timer(context) as timer:
        for case in yardsticks(scale):
            probed = probe(context, timer, Probe(case, None))
            if probed.ready is None:
                findings.inconclusive(f"{case.id} is {probed.status.value}: {probed.reason}")
                continue
            ours = time_case(context, timer, Time(probed.ready, clock_moves=True)).repeat
            with Workload(context, case, probed.ready.choice) as workload:
                try:
                    theirs = peer(partial(replay, workload.steps()), int(context.stream.handle))
                except Exception as error:  # These packages have no common base for their errors.
                    raise CannotRun(f"{name} raised {type(error).__name__}: {error}") from error
                context.stream.synchronize()
            cells = {
                "case": name_of(case),
                "queued_ns": ours.queued_ns,
                "stream_ns": ours.stream_ns,
            }
            findings.row(f"Per iteration: bench, then {name}", cells | theirs)
