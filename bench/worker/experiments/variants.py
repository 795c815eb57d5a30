"""Prepares the variants of a case, as calls that are ready to run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.graph import CaptureError
from bench.gpu.loop import Call, host_delay
from bench.model.case import Step, StepKind
from bench.model.summary import Status
from bench.model.trials import SYNC_EVERY, TrialVariant, without
from bench.runner.messages import Chunk, Ready, RunExperiments
from bench.worker.workload import Workload

_DELAYS = {TrialVariant.DELAY_HALF: 0.5, TrialVariant.DELAY_ONCE: 1, TrialVariant.DELAY_TWICE: 2}
_RESIZED = {
    TrialVariant.LARGER: TrialVariant.LARGER_QUEUED,
    TrialVariant.SMALLER: TrialVariant.SMALLER_QUEUED,
}
_EMPTY_CHAIN = 64


@dataclass(frozen=True)
class PreparedVariant:
    """The calls of one variant, and how to run them. One run through the calls is a body."""

    calls: Sequence[Call]
    iterations_per_body: int = 1
    chunk: Chunk | None = None  # set for one that runs behind the gate
    added_ns: int | None = None
    pause_ns: int = 0


class VariantBuilder:
    """A builder of one case's variants. What they need on the device lives as long as `owner`."""

    def __init__(
        self, context: GpuContext, owner: ExitStack, workload: Workload, request: RunExperiments
    ) -> None:
        self.prepared: dict[str, PreparedVariant] = {}
        self.skipped: dict[str, str] = {}
        self._context = context
        self._owner = owner
        self._workload = workload
        self._request = request

    def add_graphs(self, iterations: int) -> None:
        """Adds the case as a graph of that many iterations, and as a graph of one.

        Call this first, since a failed capture spoils every call that was prepared before it.
        """
        workload, graphs = (
            self._workload,
            {TrialVariant.GRAPH: iterations, TrialVariant.GRAPH_OF_ONE: 1},
        )
        reason = "its convolution cannot be captured"
        if self._request.capturable:
            try:
                with ExitStack() as stack:
                    launches = {
                        name: stack.enter_context(
                            workload.captured(workload.steps(), count)
                        ).launch_call()
                        for name, count in graphs.items()
                    }
                    self._owner.enter_context(stack.pop_all())
            except CaptureError as error:
                reason = str(error)
            else:
                for name, launch in launches.items():
                    self._add(name, PreparedVariant([launch], graphs[name]))
                return
        self.skipped |= {name.value: reason for name in graphs}

    def add_plain(self) -> None:
        """Adds the case as it is, free-running."""
        self._add(TrialVariant.STREAM, PreparedVariant(self._workload.steps()))

    def add_host_changes(self, pace_ns: float, pause_ns: int) -> None:
        """Adds the same work, submitted in other ways. `pace_ns` is a free-running iteration."""
        steps, sync = self._workload.steps(), self._context.stream.synchronize_call()
        self._add(TrialVariant.QUEUED, PreparedVariant(steps, chunk=self._request.ready.chunk))
        for name, share in _DELAYS.items():
            delay_ns = round(share * pace_ns / len(steps))
            delayed = [call for step in steps for call in (host_delay(delay_ns), step)]
            self._add(name, PreparedVariant(delayed, added_ns=delay_ns))
        self._add(TrialVariant.SYNC_EACH, PreparedVariant([*steps, sync]))
        self._add(TrialVariant.SYNC_SOME, PreparedVariant([*steps * SYNC_EVERY, sync], SYNC_EVERY))
        self._add(TrialVariant.PACED, PreparedVariant(steps, added_ns=pause_ns, pause_ns=pause_ns))

    def add_step_changes(self) -> None:
        """Adds the sequence without each step in turn, and with the other way to clear memory."""
        sequence = self._request.ready.case.sequence
        for label in dict.fromkeys(step.label for step in sequence):
            if rest := [step for step in sequence if step.label != label]:
                self._add(without(label), PreparedVariant(self._workload.steps(rest)))
        swapped = _other_clear(sequence)
        if swapped == list(sequence):
            self.skipped[TrialVariant.OTHER_CLEAR.value] = "the sequence has no memset or fill"
        else:
            self._add(TrialVariant.OTHER_CLEAR, PreparedVariant(self._workload.steps(swapped)))

    def add_empty_kernels(self) -> None:
        """Adds empty kernels, which show the bare cost of a launch and of a wait for the GPU."""
        stream, chunk = self._context.stream, self._request.ready.chunk
        empty = self._context.kernels.empty(stream)
        self._add(
            TrialVariant.EMPTY,
            PreparedVariant([empty], chunk=replace(chunk, iterations=_EMPTY_CHAIN)),
        )
        self._add(TrialVariant.EMPTY_SYNCED, PreparedVariant([empty, stream.synchronize_call()]))

    def add_resized(self) -> None:
        """Adds the larger and the smaller shape, each free-running and queued."""
        for name, ready in self._request.resized.items():
            try:
                steps = self._open(ready)
            except CaseError as error:
                if error.status is not Status.OUT_OF_MEMORY:
                    raise
                self.skipped[name.value] = str(error)
            else:
                self._add(name, PreparedVariant(steps))
                self._add(_RESIZED[name], PreparedVariant(steps, chunk=ready.chunk))

    def _open(self, ready: Ready) -> list[Call]:
        workload = self._owner.enter_context(Workload(self._context, ready.case, ready.choice))
        workload.require_right(workload.conv(), ready.sample, "at another size")
        return workload.steps()

    def _add(self, name: TrialVariant | str, variant: PreparedVariant) -> None:
        self._workload.run(variant.calls)  # Warm up: loading a kernel behind the gate deadlocks.
        self.prepared[name.value if isinstance(name, TrialVariant) else name] = variant


def _other_clear(sequence: Sequence[Step]) -> list[Step]:
    old, new = StepKind.MEMSET, StepKind.FILL
    if all(step.kind is not old for step in sequence):
        old, new = new, old
    return [replace(step, kind=new) if step.kind is old else step for step in sequence]
