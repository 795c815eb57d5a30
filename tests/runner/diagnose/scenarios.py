"""Runs the experiments that causes depend on, in the product's workers on the simulator."""

from dataclasses import dataclass, replace

from bench.analysis.diagnosis.conclude import conclude
from bench.model.candidate import Algorithm, Api, Candidate
from bench.model.case import Sampling
from bench.model.records import new_record
from bench.runner.diagnose.experiments import CaseExperiments
from bench.runner.messages import Probe
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import ORIN_SEQUENCE, case_of
from tests.product import simulator_environment

SAMPLING = Sampling(repeats=3, duration_ns=20_000_000, warmup_ns=4_000_000)


@dataclass(frozen=True)
class World:
    scenario: str
    overrides: str = ""
    algorithm: Candidate = Algorithm.IMPLICIT_PRECOMP_GEMM
    api: Api = Api.LEGACY

    def diagnose(self):
        case = case_of("tiny", self.algorithm, sampling=SAMPLING, sequence=ORIN_SEQUENCE)
        case = replace(case, api=self.api)
        variables = {"SIM_SCENARIO": self.scenario, "SIM_SET": self.overrides}
        record, experiments = new_record(case), None
        for index in range(SAMPLING.repeats):
            with RestartingWorker((simulator_environment() | variables).items()) as worker:
                if experiments is None:
                    probed = worker.ask(Probe(case, None), SAMPLING.timeout_ns)
                    record.kernels = probed.kernels
                    record.blocking_call = probed.ready.chunk.blocking_call
                    experiments = CaseExperiments(probed.ready, probed.kernels, clock_moves=False)
                assert experiments.add_round(worker, index) is None
        (diagnosis,), _ = conclude([record], {record.id: experiments.trials})
        return diagnosis
