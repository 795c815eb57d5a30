"""Probes a case: chooses its algorithm and workspace, runs it, and checks its output."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from bench.board.remedies import REINSTALL
from bench.check.compare import wrong_reason
from bench.check.reference import ReferenceSample, sample_reference
from bench.errors import MachineError
from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.graph import CaptureError
from bench.gpu.memory import refusal_of
from bench.gpu.provider import SIMPLEST_CASE, Provider, open_provider
from bench.gpu.timer import Timer
from bench.model.candidate import FIND
from bench.model.case import CONVOLUTIONS, Case
from bench.model.operation import Operation
from bench.model.precision import DataType
from bench.model.summary import Resolved, Status
from bench.runner.messages import ChosenAlgorithm, Identity, Probe, Probed, Ready
from bench.units import format_needed_bytes
from bench.worker import budget
from bench.worker.blocks import find_chunk
from bench.worker.workload import Workload, open_tensors, operands_of

_ASSUMED_CONV_LAUNCHES = 8  # where a call cannot be captured and counted


def identify(context: GpuContext) -> Identity:
    """Describes the GPU and its software, once they have run the simplest convolution."""
    choice = ChosenAlgorithm(Resolved(SIMPLEST_CASE.algorithm, SIMPLEST_CASE.precision.math), 0, 0)
    try:
        with Workload(context, SIMPLEST_CASE, choice) as workload:
            workload.run([workload.conv()])
    except CaseError as error:
        advice = "" if error.status is Status.OUT_OF_MEMORY else f" {REINSTALL}"
        raise MachineError(
            f"cuDNN {context.cudnn.version} cannot run even a tiny convolution on "
            f"{context.device.name}: {error}.{advice}"
        ) from None
    return Identity(context.describe(), budget.max_workspace_bytes(context))


def probe(context: GpuContext, timer: Timer, request: Probe) -> Probed:
    """Probes a case. A case that fails also gets an answer, with all that was learnt before."""
    probed = Probed()
    try:
        choice = request.pinned or _choose(context, request.case, request.limit_bytes, probed)
        probed.resolved, probed.required_bytes = choice.resolved, choice.required_bytes
        probed.ready = _try_out(context, timer, request.case, choice, probed)
    except CaseError as error:
        probed.status, probed.reason = error.status, str(error)
    return probed


def _try_out(
    context: GpuContext, timer: Timer, case: Case, choice: ChosenAlgorithm, probed: Probed
) -> Ready:
    with Workload(context, case, choice) as workload:
        probed.given_bytes = workload.given_bytes
        choice = replace(choice, given_bytes=workload.given_bytes)
        sample = _sample_of(case.operation, case.precision.storage)
        probed.error = workload.error_of(workload.conv(), sample)

        conv_launches = _ASSUMED_CONV_LAUNCHES
        try:
            with workload.captured([workload.conv()]) as graph:
                probed.kernels = graph.kernel_names()
                conv_launches = len(graph.nodes)
        except CaptureError as error:
            probed.notes.append(f"kernels unknown: {error}")
        if not probed.error.acceptable:
            raise CaseError(Status.WRONG, wrong_reason(probed.error))
        workload.require_right_steps(sample)

        steps = workload.steps()
        workload.run(steps)  # Warm up first: loading a kernel behind the gate deadlocks.
        launches = sum(conv_launches if each.kind in CONVOLUTIONS else 1 for each in case.sequence)
        return Ready(case, choice, find_chunk(timer, steps, launches, workload.flush()), sample)


@functools.lru_cache(maxsize=1)
def _sample_of(operation: Operation, storage: DataType) -> ReferenceSample:
    return sample_reference(operation, operands_of(operation, storage))


def _choose(
    context: GpuContext, case: Case, limit_bytes: int | None, probed: Probed
) -> ChosenAlgorithm:
    """Chooses a case's algorithm and workspace, noting in `probed` what it learns on the way.

    With no limit, the algorithm is given exactly what it requires.
    """
    with open_provider(context, case) as provider:
        if resolved := provider.named_candidate():
            required = provider.workspace_bytes(resolved)
        else:
            resolved, required = _cudnns_choice(context, case, provider, limit_bytes, probed)
    probed.resolved, probed.required_bytes = resolved, required

    if limit_bytes is not None and required > limit_bytes:
        raise CaseError(Status.OVER_LIMIT, f"needs {format_needed_bytes(required)} of workspace")
    room = budget.workspace_room_bytes(context, case)
    budget.check_workspace(required, room)
    if not _can_have(context, required, probed):
        raise refusal_of(required)
    # The whole limit is handed over, since surplus workspace may change the kernel.
    return ChosenAlgorithm(
        resolved, required, required if limit_bytes is None else min(limit_bytes, room)
    )


def _cudnns_choice(
    context: GpuContext,
    case: Case,
    provider: Provider,
    limit_bytes: int | None,
    probed: Probed,
) -> tuple[Resolved, int]:
    """Returns cuDNN's first usable candidate within the limit, and the workspace that it needs.

    If none is within the limit, it returns the one that needs least.
    """
    room = budget.workspace_room_bytes(context, case)
    most = room if limit_bytes is None else min(limit_bytes, room)
    candidates: Iterable[Resolved]
    if case.algorithm == FIND:
        budget.make_room(context, case)
        with open_tensors(context, case) as tensors:
            needs = _needs_that_fit(provider, most)
            needed = next(need for need in needs if _can_have(context, need, probed))
            # With no limit, all that is safely free would be most of a Jetson's memory.
            with context.workspace.lend(needed if limit_bytes is None else most, needed) as loan:
                candidates = provider.find(tensors, loan)
    else:
        candidates = provider.heuristic()

    too_large = []
    refusal = CaseError(Status.UNSUPPORTED, "cuDNN offers no algorithm for this layer")
    for candidate in candidates:
        try:
            # Asked again, because the math type may not be the one that cuDNN ranked.
            required = provider.workspace_bytes(candidate)
        except CaseError as error:
            if error.status is not Status.UNSUPPORTED:
                raise
            refusal = error
            continue
        if required <= most and _can_have(context, required, probed):
            return candidate, required
        too_large.append((candidate, required))
    if not too_large:
        raise refusal
    return min(too_large, key=lambda entry: entry[1])


def _can_have(context: GpuContext, need_bytes: int, probed: Probed) -> bool:
    """Says whether the driver gives this much. A refusal may change the choice, so it is noted."""
    granted = context.workspace.hold(need_bytes, need_bytes)
    if not granted:
        probed.refused_bytes = need_bytes
    return granted


def _needs_that_fit(provider: Provider, most_bytes: int) -> list[int]:
    """Lists the workspace of every candidate that fits, largest first and ending with 0."""
    needs = [0]
    for candidate in provider.search_space(most_bytes):
        try:
            needs.append(provider.workspace_bytes(candidate))
        except CaseError:
            continue  # The search itself reports whatever is amiss.
    return sorted({need for need in needs if need <= most_bytes}, reverse=True)
