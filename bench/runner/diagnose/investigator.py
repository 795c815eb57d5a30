"""Takes the chosen cases through rounds of experiments. Like a sweep's, it never loads CUDA."""

from collections.abc import Callable, Iterator, Sequence

from bench.board.board import Board
from bench.errors import MachineError
from bench.model.case import Case
from bench.model.summary import Status
from bench.model.trials import Trials, TrialVariant
from bench.runner import progress
from bench.runner.crew import RestartingWorker
from bench.runner.cudnns import CudnnInstall
from bench.runner.diagnose.effort import FEWEST_ROUNDS
from bench.runner.diagnose.subject import CaseExperiments
from bench.runner.sweep.supervisor import Supervisor
from bench.runner.sweep.trace_stage import Env
from bench.store.writer import RunWriter

_CONNECTIONS, _LOADING = "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MODULE_LOADING"
# These are read once, so each takes a process. All differ from CONNECTIONS_8 in one variable.
_VARIABLES = {
    TrialVariant.CONNECTIONS_1: ((_CONNECTIONS, "1"), (_LOADING, "LAZY")),
    TrialVariant.CONNECTIONS_8: ((_CONNECTIONS, "8"), (_LOADING, "LAZY")),
    TrialVariant.CONNECTIONS_32: ((_CONNECTIONS, "32"), (_LOADING, "LAZY")),
    TrialVariant.EAGER: ((_CONNECTIONS, "8"), (_LOADING, "EAGER")),
}
_SIDES = (*_VARIABLES, TrialVariant.TRACED)


class Investigator(Supervisor):
    """Each round is a repeat of a sweep, the experiments, and then those that need a process."""

    def __init__(
        self,
        cases: Sequence[Case],
        copies: Sequence[CudnnInstall],
        run: RunWriter,
        board: Board,
        trials: dict[str, Trials],
    ) -> None:
        super().__init__(cases, copies, run, board)
        self._trials = trials
        self._subjects: dict[str, CaseExperiments] = {}

    def investigate(self, no_trace: str | None, save: Callable[[], None]) -> None:
        """Fills `trials`, and calls `save` after every process."""
        rounds = max(case.sampling.repeats for case in self._cases)
        total = len(self._cases) * (rounds + FEWEST_ROUNDS)
        with progress.stage(f"Experimenting on {len(self._cases)} cases", total) as advance:
            for index in range(rounds):
                for env, cases in self._by_env(self._due(self._cases, index)).items():
                    with self._crew(env, cases) as crew:
                        for case in cases:
                            self._experiment(crew, case, index)
                            advance(1)
                    save()
                    if index >= FEWEST_ROUNDS:
                        continue  # Starting processes takes most of a diagnosis's time.
                    # Their order turns with the round, so that drift favours none.
                    for variant in (*_SIDES[index:], *_SIDES[:index]):
                        self._aside(variant, env, list(self._sound(cases)), no_trace)
                        advance(len(cases) / len(_SIDES))
                        save()

    def _experiment(self, crew: RestartingWorker, case: Case, index: int) -> None:
        record = self._records[case.id]
        if case.id not in self._subjects:
            self._probe(crew, case)
            if case.id not in self._ready:
                return
            clock_moves = self._run.summary.environment.get("clocks_locked") is False
            self._subjects[case.id] = CaseExperiments(
                self._ready[case.id], record.kernels, clock_moves
            )
            self._subjects[case.id].probe_sizes(crew)
            self._trials[case.id] = self._subjects[case.id].trials
        self._time(crew, case)
        if record.status is Status.OK and (
            ended := self._subjects[case.id].experiment(crew, index)
        ):
            self._end(record, ended)

    def _sound(self, cases: Sequence[Case]) -> Iterator[CaseExperiments]:
        for case in cases:
            if self._records[case.id].status is Status.OK:
                yield self._subjects[case.id]

    def _aside(
        self,
        variant: TrialVariant,
        env: Env,
        subjects: Sequence[CaseExperiments],
        no_trace: str | None,
    ) -> None:
        """Whatever goes wrong in these processes costs only that experiment."""
        cases = [subject.ready.case for subject in subjects]
        with self._crew(env + _VARIABLES.get(variant, ()), cases) as crew:
            for subject in subjects:
                try:
                    if variant is not TrialVariant.TRACED:
                        subject.glance(crew, variant)
                    elif no_trace:
                        subject.skip(variant, "CUPTI cannot trace here; see the note")
                    else:
                        self._trace(crew, subject)
                except MachineError as error:
                    subject.skip(variant, str(error))
                    crew.close()

    def _trace(self, crew: RestartingWorker, subject: CaseExperiments) -> None:
        """The first trace also goes into the run, for `bench explain`."""
        record = self._records[subject.ready.case.id]
        traced, findings = subject.trace(crew), subject.trials.rounds[-1].trace
        if traced and findings and record.trace is None:
            self._run.save_trace(record, findings, traced.timeline)
