"""Runs the stage of a sweep that measures the GPU's peaks. Its failures are only ever notes."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from bench.analysis.groups import partition
from bench.board.privacy import scrub
from bench.config.peaks import peak_span_and_warmup_ns, wants_peaks
from bench.errors import MachineError
from bench.model.candidate import Api
from bench.model.case import Case
from bench.model.figure import Figure
from bench.model.peaks import NO_PEAK, Peaks
from bench.model.summary import CaseRecord, Status
from bench.runner import progress
from bench.runner.cases import CaseRunner
from bench.runner.messages import (
    Answer,
    Ended,
    MeasureArithmetic,
    MeasureBandwidth,
    MeasureLaunch,
    PeakSampling,
    Request,
)
from bench.runner.process import RestartingWorker
from bench.store.writer import RunWriter

_TIMEOUT_NS = 60_000_000_000


def measure_peaks(runner: CaseRunner, cases: Sequence[Case], run: RunWriter) -> None:
    """Adds the peaks that the timed cases need to the run, unless it has them or wants none.

    The workers get none of the cases' own variables, so the peaks are those of the GPU as it is.
    """
    summary = run.summary
    timed = [case for case in cases if _needs_peaks(runner.record(case))]
    if not timed or summary.peaks is not None or not wants_peaks(summary.config):
        return
    progress.say("Measuring the GPU's peaks")
    meter = PeakMeter(PeakSampling(*peak_span_and_warmup_ns(timed), runner.clock_moves))
    for index, (cudnn, group) in enumerate(partition(timed, attrgetter("cudnn")).items()):
        with RestartingWorker(runner.cudnn_variables(cudnn)) as worker:
            if index == 0:
                meter.add_launch_and_copies(worker)
            meter.add_arithmetic(worker, group)
    summary.peaks = meter.peaks
    for note in meter.notes:
        run.add_note(note)


def _needs_peaks(record: CaseRecord) -> bool:
    """Says whether a case has a time on the GPU alone, or may get one when the run is resumed."""
    timed = record.status is Status.OK and record.samples(Figure.QUEUED)
    return bool(timed or record.killed_by)


class PeakMeter:
    """Asks workers for peaks, and gathers them with a note for each that could not be had."""

    def __init__(self, sampling: PeakSampling) -> None:
        self.peaks = Peaks()
        self.notes: list[str] = []
        self._sampling = sampling
        self._given_up = False

    def add_launch_and_copies(self, worker: RestartingWorker) -> None:
        """Measures the peaks that do not depend on cuDNN."""
        peaks, sampling = self.peaks, self._sampling
        peaks.launch_ns = self._ask(worker, "launches", MeasureLaunch(sampling))
        peaks.memory = self._ask(worker, "memory", MeasureBandwidth(sampling, in_l2=False))
        peaks.l2 = self._ask(worker, "L2", MeasureBandwidth(sampling, in_l2=True))

    def add_arithmetic(self, worker: RestartingWorker, cases: Sequence[Case]) -> None:
        """Measures each precision that these cases use. They all run on the worker's cuDNN.

        The graph API is tried only where a case uses it, since it needs libraries of its own.
        """
        cudnn = cases[0].cudnn
        for precision, users in partition(cases, attrgetter("precision")).items():
            found = []
            for api in dict.fromkeys((Api.LEGACY, *(case.api for case in users))):
                subject = f"{precision.name} arithmetic through the {api.value} API"
                subject += f" of cuDNN {cudnn}" if cudnn else ""
                request = MeasureArithmetic(self._sampling, precision, api)
                if peak := self._ask(worker, subject, request):
                    found.append(replace(peak, cudnn=cudnn))
            if found:
                self.peaks.arithmetic.append(max(found, key=attrgetter("tflops")))

    def _ask(
        self, worker: RestartingWorker, subject: str, request: Request[Answer]
    ) -> Answer | None:
        """Returns the answer, or notes why there is none."""
        if self._given_up:
            return None
        try:
            answer = worker.ask(request, _TIMEOUT_NS)
        except MachineError as error:
            self._give_up(subject, str(error))
            return None
        if not isinstance(answer, Ended):
            return answer
        if answer.status is Status.TIMEOUT:
            self._give_up(subject, "the worker stopped answering")
        else:
            self._note(subject, answer.reason)
        return None

    def _give_up(self, subject: str, reason: str) -> None:
        """Asks for nothing more, since each further peak could cost as long a wait."""
        self._given_up = True
        self._note(f"{subject}, or for any that was to follow", reason)

    def _note(self, subject: str, reason: str) -> None:
        self.notes.append(f"{NO_PEAK} for {subject}: {scrub(reason).rstrip('.')}.")
