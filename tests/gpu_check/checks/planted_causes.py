"""A diagnosis of a case as it is, with a delay on the host, and beside a second process."""

from dataclasses import replace
from statistics import median
from unittest import mock

from bench.analysis.diagnosis.conclude import conclude
from bench.gpu.context import GpuContext
from bench.gpu.loop import Call, host_delay
from bench.gpu.timer import Timer
from bench.model.candidate import Algorithm
from bench.model.case import Sampling, Step, StepKind
from bench.model.diagnosis import CaseDiagnosis, LossCause
from bench.model.records import new_record
from bench.model.trials import TrialVariant
from bench.runner.diagnose.experiments import CaseExperiments
from bench.runner.messages import Probe, Probed
from bench.worker.experiments import rounds
from bench.worker.probe import probe
from bench.worker.workload import Workload
from tests.gpu_check.cases import CONV, USUAL_LAYER, case_of
from tests.gpu_check.competitor import competitor
from tests.gpu_check.findings import CannotRun, Findings, Scale

_SAMPLING = {
    Scale.FULL: Sampling(repeats=3, duration_ns=200_000_000, warmup_ns=20_000_000),
    Scale.QUICK: Sampling(repeats=2, duration_ns=10_000_000, warmup_ns=0),
}
_DELAY_STEP = Step(StepKind.FILL, 4)  # its call is replaced
_LEAST_DELAY_NS = 200_000
_TOLERANCE = 0.15


def run(findings: Findings, scale: Scale) -> None:
    """Each planted cause must be named, and at its size where that is known."""
    sequence = (*CONV, _DELAY_STEP)
    case = case_of(USUAL_LAYER[scale], Algorithm.IMPLICIT_GEMM, "fp32", _SAMPLING[scale], sequence)
    with GpuContext() as context, Timer(context) as timer:
        probed = probe(context, timer, Probe(case, None))
        if probed.ready is None or not probed.ready.chunk.iterations:
            raise CannotRun(f"{case.id} cannot be queued: {probed.reason or probed.ready.chunk}")

        def diagnose(planted: str, delay_ns: int = 0) -> CaseDiagnosis:
            diagnosis = _diagnose(context, timer, probed, delay_ns)
            causes = " ".join(cause.value for cause in diagnosis.causes)
            findings.row("Diagnoses", {"planted": planted, "causes": causes})
            return diagnosis

        plain = diagnose("nothing")
        queued = [each.readings[TrialVariant.QUEUED] for each in plain.trials.rounds]
        gpu_ns = median(each.usual_ns for each in queued)
        headroom_ns = gpu_ns - median(each.host_ns for each in queued)
        delay_ns = round(max(_LEAST_DELAY_NS, 3 * gpu_ns))
        judge_delay(findings, diagnose("host delay", delay_ns), delay_ns - headroom_ns)
        with competitor():
            shared = diagnose("second process")
        if context.device.name.startswith("SIMULATED"):
            findings.answer("Simulated processes share no GPU, so the second one is not judged.")
        else:
            judge_competitor(findings, plain, shared)


def judge_delay(findings: Findings, diagnosis: CaseDiagnosis, planted_ns: float) -> None:
    """`planted_ns` is the part of the delay that the queue cannot hide."""
    lost_ns = {each.cause: each.lost_ns for each in diagnosis.findings}.get(
        LossCause.HOST_BOUND
    ) or 0
    excuse = _excuse(diagnosis)
    if LossCause.CLOCK_RAMP in diagnosis.causes:
        excuse = "the starved GPU lowered its clock; lock it"
    findings.expect(
        abs(lost_ns - planted_ns) <= _TOLERANCE * planted_ns,
        f"host_bound costs {lost_ns:.0f} ns, for {planted_ns:.0f} planted",
        excuse,
    )


def judge_competitor(findings: Findings, plain: CaseDiagnosis, shared: CaseDiagnosis) -> None:
    """It must be named with the second process, and not without it."""
    findings.expect(
        LossCause.OTHER_CONTEXT not in plain.causes,
        "other_context is not named with no second process",
        "another program may be using the GPU",
    )
    findings.expect(
        LossCause.OTHER_CONTEXT in shared.causes,
        "other_context is named beside a second process",
        _excuse(shared),
    )


def _excuse(diagnosis: CaseDiagnosis) -> str | None:
    unsure = diagnosis.causes == [LossCause.INCONCLUSIVE]
    return f"it is inconclusive: {diagnosis.findings[0].evidence}" if unsure else None


def _diagnose(context: GpuContext, timer: Timer, probed: Probed, delay_ns: int) -> CaseDiagnosis:
    class Delayed(Workload):
        def _prepare(self, step: Step) -> Call:
            if step == _DELAY_STEP:
                return replace(host_delay(delay_ns), label=step.label)
            return super()._prepare(step)

    case = probed.ready.case
    experiments = CaseExperiments(probed.ready, probed.kernels, clock_moves=False)
    experiments.trials.launches -= 1  # The delay launches nothing.
    with mock.patch.object(rounds, "Workload", Delayed):
        for seed in range(case.sampling.repeats):
            experiments.trials.rounds.append(
                rounds.run_experiments(context, timer, experiments.request(seed))
            )
    (diagnosis,), _ = conclude([new_record(case)], {case.id: experiments.trials})
    return diagnosis
