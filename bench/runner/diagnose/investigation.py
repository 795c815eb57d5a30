"""Carries out a diagnosis: picks its cases, runs their rounds, and saves what follows from them."""

from collections.abc import Sequence
from dataclasses import replace

from bench.analysis.diagnosis.conclude import conclude
from bench.analysis.diagnosis.worst import FEW, worst_cases
from bench.config.estimate import sampling_ns
from bench.config.plan import Plan
from bench.errors import MachineError
from bench.model.axes import Cache, Environment
from bench.model.case import Case, Sampling
from bench.model.diagnosis import Diagnosis
from bench.model.summary import CaseRecord, Status, Summary
from bench.model.trials import TrialVariant
from bench.runner import progress
from bench.runner.cases import CaseRunner
from bench.runner.cudnns import CudnnInstall
from bench.runner.diagnose.experiments import CaseExperiments
from bench.runner.diagnose.survey import survey
from bench.runner.process import RestartingWorker
from bench.store.reader import DIAGNOSIS
from bench.store.writer import RunWriter, encode_diagnosis
from bench.text import counted

_COLD_NOTE = "Cases with a cold cache are diagnosed warm, since the flush would fill the gaps."


_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 5  # two processes give an interval too wide to use
_SHORTEST_NS, _LONGEST_NS = 10_000_000, 400_000_000
_LONGEST_WARMUP_NS = 20_000_000

_CONNECTIONS, _LOADING = "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MODULE_LOADING"
# These variants each take a process, since CUDA reads its variables once and CUPTI stays loaded.
# Those with variables differ from CONNECTIONS_8 in only one.
_OWN_PROCESS: dict[TrialVariant, Environment] = {
    TrialVariant.CONNECTIONS_1: ((_CONNECTIONS, "1"), (_LOADING, "LAZY")),
    TrialVariant.CONNECTIONS_8: ((_CONNECTIONS, "8"), (_LOADING, "LAZY")),
    TrialVariant.CONNECTIONS_32: ((_CONNECTIONS, "32"), (_LOADING, "LAZY")),
    TrialVariant.EAGER: ((_CONNECTIONS, "8"), (_LOADING, "EAGER")),
    TrialVariant.TRACED: (),
}


class Investigation:
    """The `Procedure` of `bench diagnose`, which experiments on the few cases that lose most."""

    def __init__(self, *, take_all: bool, known: Sequence[CaseRecord] = ()) -> None:
        """Takes in `known` the rows of an earlier sweep of these cases, which spare it a survey."""
        self._take_all = take_all
        self._known = known
        self._experiments: dict[str, CaseExperiments] = {}
        self._notes: list[str] = []

    def select(
        self, plan: Plan, installs: Sequence[CudnnInstall], max_workspace_bytes: int
    ) -> Plan:
        """Keeps the worst few cases, and gives them the sampling of a diagnosis."""
        if any(case.cache is Cache.COLD for case in plan.cases):
            warm = (replace(case, cache=Cache.WARM) for case in plan.cases)
            plan = replace(plan, cases=tuple({case.id: case for case in warm}.values()))
            self._notes.append(_COLD_NOTE)
        cases = plan.cases
        if not self._take_all and len(cases) > FEW:
            by_id = {case.id: case for case in cases}
            worst = worst_cases([record for record in self._known if record.id in by_id])
            worst = worst or self._survey(plan, installs, max_workspace_bytes)
            # Where nothing ran, the first few show why.
            cases = tuple(by_id[each] for each in worst) or cases[:FEW]
            if worst:
                self._notes.append(
                    f"Of {len(by_id):,} cases, these lose most time, or stand beside one that "
                    "does. Choose others with --only."
                )
        return replace(plan, cases=tuple(map(with_bounded_sampling, cases)))

    def measure(
        self, runner: CaseRunner, cases: Sequence[Case], run: RunWriter, no_trace: str | None
    ) -> None:
        """Runs the rounds, and saves the diagnosis after every process.

        A round is one repeat of each case and its experiments, and then the variants that need a
        process of their own.
        """
        self._save(run)
        total = len(cases) * (max(case.sampling.repeats for case in cases) + _FEWEST_ROUNDS)
        variants = list(_OWN_PROCESS)
        with progress.stage(f"Experimenting on {counted(len(cases), 'case')}", total) as advance:
            for index, due in runner.rounds(cases):
                for group in runner.by_variables(due).values():
                    with runner.cases_with_workers(group) as pairs:
                        for worker, case in pairs:
                            self._run_round(runner, worker, case, index)
                            advance(1)
                    self._save(run)
                    if index >= _FEWEST_ROUNDS:
                        continue  # Starting processes takes most of a diagnosis's time.
                    sound = [case for case in group if runner.record(case).status is Status.OK]
                    # Their order turns with the round, so that drift favours none.
                    for variant in (*variants[index:], *variants[:index]):
                        with runner.cases_with_workers(sound, _OWN_PROCESS[variant]) as pairs:
                            for worker, case in pairs:
                                self._run_variant(
                                    worker, runner.record(case), variant, run, no_trace
                                )
                        advance(len(group) / len(variants))
                        self._save(run)

    def diagnosis(self, summary: Summary) -> Diagnosis:
        """Returns the conclusions from all that has been measured so far."""
        trials = {case_id: each.trials for case_id, each in self._experiments.items()}
        cases, contrasts = conclude(summary.cases, trials)
        return Diagnosis(
            format=summary.needed_format,
            complete=summary.complete,
            started=summary.started,
            name=str(summary.config.get("name", "")),
            board=summary.board,
            environment=summary.environment,
            warnings=summary.warnings,
            notes=[*self._notes, *summary.notes],
            contrasts=contrasts,
            cases=cases,
        )

    def _save(self, run: RunWriter) -> None:
        run.save_files({DIAGNOSIS: encode_diagnosis(self.diagnosis(run.summary))})

    def _run_round(
        self, runner: CaseRunner, worker: RestartingWorker, case: Case, round_index: int
    ) -> None:
        """Times a case and runs its experiments. Its first round begins with its probe."""
        record = runner.record(case)
        if case.id not in self._experiments:
            ready = runner.probe(worker, case)
            if ready is None:
                return
            experiments = CaseExperiments(ready, record.kernels, runner.clock_moves)
            experiments.probe_sizes(worker)
            self._experiments[case.id] = experiments
        runner.time(worker, case)
        if record.status is Status.OK:
            ended = self._experiments[case.id].add_round(worker, round_index)
            if ended:
                runner.end(case, ended)

    def _run_variant(
        self,
        worker: RestartingWorker,
        record: CaseRecord,
        variant: TrialVariant,
        run: RunWriter,
        no_trace: str | None,
    ) -> None:
        """Runs a variant that has a process of its own. A failure costs only that variant."""
        experiments = self._experiments[record.id]
        try:
            if variant is not TrialVariant.TRACED:
                experiments.add_stream_reading(worker, variant)
            elif no_trace:
                experiments.skip(variant, "CUPTI cannot trace here; see the note")
            else:
                traced = experiments.add_trace(worker)
                findings = experiments.trials.rounds[-1].trace
                if traced and findings and record.trace is None:
                    # The first trace also goes into the run, for `bench explain`.
                    run.save_trace(record, findings, traced.timeline)
        except MachineError as error:
            experiments.skip(variant, str(error))
            worker.close()

    def _survey(
        self, plan: Plan, installs: Sequence[CudnnInstall], max_workspace_bytes: int
    ) -> list[str]:
        found = survey(plan.cases, installs, max_workspace_bytes)
        if found.unreached:
            self._notes.append(
                f"There was no time to look at the {found.unreached:,} largest cases. To choose "
                "from all, run `bench sweep` and give its run to `bench diagnose`."
            )
        if found.faulty:
            self._notes.append(
                f"Wrong, failed, crashed or hung, and so left out: {found.faulty:,} of the cases. "
                "`bench sweep` shows which."
            )
        return worst_cases(found.timed)


def with_bounded_sampling(case: Case) -> Case:
    """Returns the case with its config's sampling, cut to what a two-minute diagnosis allows."""
    sampling = case.sampling
    duration_ns = sampling_ns(replace(sampling, warmup_ns=0), case.geometry, len(case.sequence))
    return replace(
        case,
        sampling=Sampling(
            repeats=min(max(sampling.repeats, _FEWEST_ROUNDS), _MOST_ROUNDS),
            duration_ns=min(max(duration_ns, _SHORTEST_NS), _LONGEST_NS),
            warmup_ns=min(sampling.warmup_ns, _LONGEST_WARMUP_NS),
            timeout_ns=sampling.timeout_ns,
        ),
    )
