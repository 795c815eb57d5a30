"""The probe stage: does a case run, is its output right, and how is it to be timed?"""

import functools
from dataclasses import replace

from bench.board.remedies import REINSTALL
from bench.check.reference import ReferenceSample, sample_reference
from bench.check.verdict import wrong_reason
from bench.errors import MachineError
from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.graph import CaptureError
from bench.gpu.timer import Timer
from bench.model.axes import Layout
from bench.model.candidate import Algorithm
from bench.model.case import CONVOLUTIONS, Case, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS, DataType
from bench.model.summary import Resolved, Status
from bench.runner.messages import ChosenAlgorithm, Identity, Probe, Probed, Ready
from bench.worker import budget
from bench.worker.choose import choose
from bench.worker.chunk import find_chunk
from bench.worker.workload import Workload, operands_of

_ASSUMED_CONV_LAUNCHES = 8  # where a call cannot be captured and counted

_SIMPLEST = Case(
    layer="start-up",
    geometry=Geometry((1, 4, 8, 8), 4, (3, 3), (1, 1), (1, 1), (1, 1)),
    precision=PRESETS["tf32"],
    layout=Layout.NCHW,
    sequence=(Step(StepKind.CONV),),
    algorithm=Algorithm.IMPLICIT_GEMM,
    workspace=0,
)


def identify(context: GpuContext) -> Identity:
    """Describes the stack. A cuDNN that cannot run the simplest convolution is broken."""
    choice = ChosenAlgorithm(Resolved(_SIMPLEST.algorithm, _SIMPLEST.precision.math), 0, 0)
    try:
        with Workload(context, _SIMPLEST, choice) as workload:
            workload.run([workload.conv()])
    except CaseError as error:
        advice = "" if error.status is Status.OUT_OF_MEMORY else f" {REINSTALL}"
        raise MachineError(
            f"cuDNN {context.cudnn.version} cannot run even a tiny convolution on "
            f"{context.device.name}: {error}.{advice}"
        ) from None
    return Identity(context.describe(), budget.max_workspace_bytes(context))


def probe(context: GpuContext, timer: Timer, request: Probe) -> Probed:
    """Every outcome is an answer, with whatever was learnt before it."""
    probed = Probed()
    try:
        choice = request.pinned or choose(context, request.case, request.limit_bytes, probed)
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
        sample = _sample_of(case.run_geometry, case.precision.storage)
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
def _sample_of(geometry: Geometry, storage: DataType) -> ReferenceSample:
    return sample_reference(geometry, operands_of(geometry, storage))
