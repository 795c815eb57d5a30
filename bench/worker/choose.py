"""Which algorithm a case runs, and with how much workspace."""

from itertools import product

from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.legacy import LegacyConvolution
from bench.gpu.workspace import refusal_of
from bench.model.candidate import FIND, NAMED_ALGORITHMS
from bench.model.case import Case
from bench.model.precision import MathType
from bench.model.summary import Resolved, Status
from bench.runner.messages import ChosenAlgorithm, Probed
from bench.units import format_bytes
from bench.worker import budget
from bench.worker.workload import open_tensors


def choose(
    context: GpuContext, case: Case, limit_bytes: int | None, probed: Probed
) -> ChosenAlgorithm:
    """Resolves a case, noting in `probed` what it learns on the way. No limit means `required`."""
    with LegacyConvolution(context, case) as provider:
        if case.algorithm in NAMED_ALGORITHMS:
            resolved = Resolved(case.algorithm, case.precision.math)
            required = provider.workspace_bytes(resolved)
        else:
            resolved, required = _cudnns_choice(context, case, provider, limit_bytes, probed)
    probed.resolved, probed.required_bytes = resolved, required

    if limit_bytes is not None and required > limit_bytes:
        raise CaseError(Status.OVER_LIMIT, f"needs {format_bytes(required)} of workspace")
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
    provider: LegacyConvolution,
    limit_bytes: int | None,
    probed: Probed,
) -> tuple[Resolved, int]:
    """The first usable candidate within the limit; failing that, the one that needs least."""
    room = budget.workspace_room_bytes(context, case)
    most = room if limit_bytes is None else min(limit_bytes, room)
    if case.algorithm == FIND:
        budget.make_room(context, case)
        with open_tensors(context, case) as tensors:
            needs = _needs_that_fit(case, provider, most)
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
    """Whether the driver gives this much. A refusal may change the choice, so it is noted."""
    granted = context.workspace.hold(need_bytes, need_bytes)
    if not granted:
        probed.refused_bytes = need_bytes
    return granted


def _needs_that_fit(case: Case, provider: LegacyConvolution, most_bytes: int) -> list[int]:
    """The workspace of every algorithm that fits, largest first and ending with 0."""
    needs = [0]
    for algorithm, math in product(NAMED_ALGORITHMS, filter(case.precision.permits, MathType)):
        try:
            needs.append(provider.workspace_bytes(Resolved(algorithm, math)))
        except CaseError:
            continue  # The search itself reports whatever is amiss.
    return sorted({need for need in needs if need <= most_bytes}, reverse=True)
