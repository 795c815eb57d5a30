"""Asks workers for the experiments on one case, and collects their answers."""

import os
from dataclasses import replace

from bench.analysis.diagnosis.traces import kernel_pairs, usual_pace_ns
from bench.board.privacy import scrub
from bench.board.variables import launch_blocking
from bench.model.case import CONVOLUTIONS, Case, WorkspaceRule
from bench.model.records import new_record
from bench.model.trials import LARGER_BATCH, Reading, Trials, TrialVariant
from bench.runner.cases import probe_without_saving
from bench.runner.messages import (
    Ended,
    Ready,
    RunExperiments,
    TimeStreamOnly,
    Trace,
    Traced,
)
from bench.runner.process import RestartingWorker
from bench.runner.tracing import trace_record

_TIMEOUTS_PER_ROUND = 4  # a round is several times the sampling that a timeout is meant for


class CaseExperiments:
    """The experiments on one case that has passed its probe. Their results gather in `trials`."""

    def __init__(self, ready: Ready, kernels: list[str] | None, clock_moves: bool) -> None:
        """Takes the `kernels` of one convolution call, or None if it could not be captured."""
        self.ready = ready
        case = ready.case
        conv_launches = max(1, len(kernels or ()))
        self.trials = Trials(
            launches=sum(conv_launches if s.kind in CONVOLUTIONS else 1 for s in case.sequence),
            launch_blocking=launch_blocking({**os.environ, **dict(case.env)}),
        )
        self._capturable = kernels is not None
        self._clock_moves = clock_moves
        self._timeout_ns = _TIMEOUTS_PER_ROUND * case.sampling.timeout_ns
        self._resized: dict[TrialVariant, Ready] = {}
        self._unsized: dict[str, str] = {}

    def probe_sizes(self, worker: RestartingWorker) -> None:
        """Tries the same algorithm on a larger and a smaller input."""
        larger, smaller = _other_inputs(self.ready.case)
        self.trials.larger_input, self.trials.smaller_input = larger, smaller
        for variant, shape in ((TrialVariant.LARGER, larger), (TrialVariant.SMALLER, smaller)):
            if shape is None:
                self._unsized[variant.value] = "neither the batch nor the image can be halved"
                continue
            resized = self._with_input(shape)
            answer = probe_without_saving(worker, resized, new_record(resized))
            if isinstance(answer, Ended):
                self._unsized[variant.value] = scrub(f"{answer.status.value}, {answer.reason}")
            else:
                self._resized[variant] = answer

    def request(self, seed: int) -> RunExperiments:
        """Returns the request for one round. The seed orders its variants."""
        launches = self.trials.launches
        return RunExperiments(
            self.ready, self._resized, launches, self._capturable, self._clock_moves, seed
        )

    def add_round(self, worker: RestartingWorker, seed: int) -> Ended | None:
        """Adds a round of experiments, or returns how the case ended."""
        answer = worker.ask(self.request(seed), self._timeout_ns)
        if isinstance(answer, Ended):
            return answer
        answer.skipped = self._unsized | {name: scrub(why) for name, why in answer.skipped.items()}
        self.trials.rounds.append(answer)
        return None

    def add_stream_reading(self, worker: RestartingWorker, variant: TrialVariant) -> None:
        """Adds to the last round the free-running pace in a worker with other variables."""
        answer = worker.ask(TimeStreamOnly(self.ready, self._clock_moves), self._timeout_ns)
        if isinstance(answer, Ended):
            self.skip(variant, answer.reason)
        else:
            self.trials.rounds[-1].readings[variant.value] = answer

    def add_trace(self, worker: RestartingWorker) -> Traced | None:
        """Adds a traced pass to the last round, and returns it."""
        answer = worker.ask(Trace(self.ready, self._clock_moves), self._timeout_ns)
        if isinstance(answer, Ended):
            self.skip(TrialVariant.TRACED, answer.reason)
            return None
        timeline, steps = answer.timeline, len(self.ready.case.sequence)
        last = self.trials.rounds[-1]
        last.trace = trace_record(answer, self.ready.case)
        if answer.traced_ns is None:
            self.skip(TrialVariant.TRACED, f"CUPTI dropped {answer.dropped_records:,} records")
            return answer
        last.pairs = kernel_pairs(timeline, steps)
        last.readings[TrialVariant.TRACED.value] = Reading(
            usual_ns=usual_pace_ns(timeline, steps),
            mean_ns=round(answer.traced_ns, 1),
            gpu_mhz=answer.gpu_mhz,
        )
        return answer

    def skip(self, variant: TrialVariant, reason: str) -> None:
        """Notes in the last round why a variant did not run."""
        self.trials.rounds[-1].skipped[variant.value] = scrub(reason)

    def _with_input(self, shape: tuple[int, ...]) -> Case:
        case, resolved = self.ready.case, self.ready.choice.resolved
        return replace(
            case,
            geometry=replace(case.geometry, input=shape),
            precision=replace(case.precision, math=resolved.math),
            algorithm=resolved.algorithm,
            workspace=WorkspaceRule.REQUIRED,
            sampling=replace(case.sampling, timeout_ns=self._timeout_ns),
        )


def _other_inputs(case: Case) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """Returns a larger input and, if there is one, a smaller.

    A batch of one cannot shrink, so its image does.
    """
    geometry = case.geometry
    batch, channels, *sizes = geometry.input
    larger = (batch * LARGER_BATCH, channels, *sizes)
    if batch > 1:
        return larger, (batch // 2, channels, *sizes)
    axes = zip(sizes, geometry.reach, strict=True)
    halved = [size // 2 if size // 2 >= reach else size for size, reach in axes]
    return larger, None if halved == sizes else (batch, channels, *halved)
