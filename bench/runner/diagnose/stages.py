"""A diagnosis as a kind of run: which cases it takes, and which files it adds to the folder."""

from collections.abc import Sequence
from dataclasses import replace

from bench.analysis.diagnosis.conclude import conclude
from bench.analysis.diagnosis.worst import FEW, worst_cases
from bench.board.board import Board
from bench.config.plan import Plan
from bench.model.axes import Cache
from bench.model.diagnosis import Diagnosis
from bench.model.summary import CaseRecord, Summary
from bench.model.trials import Trials
from bench.runner.cudnns import CudnnInstall
from bench.runner.diagnose.effort import bounded
from bench.runner.diagnose.investigator import Investigator
from bench.runner.diagnose.survey import survey
from bench.runner.sweep.run import Stages
from bench.store.reader import DIAGNOSIS
from bench.store.writer import RunWriter, encode_diagnosis

_COLD_NOTE = "Cases with a cold cache are diagnosed warm, since the flush would fill the gaps."


class DiagnosisStages(Stages):
    """`known` holds the rows of an earlier sweep of these cases, which spare it a survey."""

    def __init__(self, *, take_all: bool, known: Sequence[CaseRecord] = ()) -> None:
        self._take_all = take_all
        self._known = known
        self._trials: dict[str, Trials] = {}
        self._notes: list[str] = []

    def narrow(self, plan: Plan, copies: Sequence[CudnnInstall], max_workspace_bytes: int) -> Plan:
        """The worst few, with the sampling of a diagnosis."""
        if any(case.cache is Cache.COLD for case in plan.cases):
            warm = (replace(case, cache=Cache.WARM) for case in plan.cases)
            plan = replace(plan, cases=tuple({case.id: case for case in warm}.values()))
            self._notes.append(_COLD_NOTE)
        cases = plan.cases
        if not self._take_all and len(cases) > FEW:
            by_id = {case.id: case for case in cases}
            worst = worst_cases([record for record in self._known if record.id in by_id])
            worst = worst or self._survey(plan, copies, max_workspace_bytes)
            # Where nothing ran, the first few show why.
            cases = tuple(by_id[each] for each in worst) or cases[:FEW]
            if worst:
                self._notes.append(
                    f"Of {len(by_id):,} cases, these lose most time, or stand beside one that "
                    "does. Choose others with --only."
                )
        return replace(plan, cases=tuple(map(bounded, cases)))

    def complete(
        self,
        plan: Plan,
        copies: Sequence[CudnnInstall],
        run: RunWriter,
        board: Board,
        no_trace: str | None,
    ) -> None:
        """Runs the experiments."""

        def save() -> None:
            run.save_files({DIAGNOSIS: encode_diagnosis(self.diagnosis(run.summary))})

        save()
        Investigator(plan.cases, copies, run, board, self._trials).investigate(no_trace, save)

    def diagnosis(self, summary: Summary) -> Diagnosis:
        """What follows from all that has been measured so far."""
        cases, contrasts = conclude(summary.cases, self._trials)
        return Diagnosis(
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

    def _survey(
        self, plan: Plan, copies: Sequence[CudnnInstall], max_workspace_bytes: int
    ) -> list[str]:
        found = survey(plan.cases, copies, max_workspace_bytes)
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
