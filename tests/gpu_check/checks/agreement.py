"""A sweep's queued time against that of standalone.c, in alternating processes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import median

from bench.model.candidate import engine_of
from bench.model.case import Case
from bench.model.summary import Pass, Repeat
from bench.runner.messages import Ready
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import name_of, yardsticks
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.standalone import Job, run_jobs
from tests.gpu_check.workers import ready_cases, time_once

_TOLERANCE, _TOLERANCE_NS = 0.02, 1000
_CLOCK_TOLERANCE = 0.01
_ROUNDS = {Scale.FULL: 3, Scale.QUICK: 1}
_MOST_BLOCKS = 200


@dataclass(frozen=True)
class Pair:
    """One round of one case."""

    bench_ns: float
    c_ns: float
    bench_mhz: float | None
    c_mhz: float | None

    @property
    def clocks_match(self) -> bool:
        """An unknown clock matches nothing."""
        if not self.bench_mhz or not self.c_mhz:
            return False
        return abs(self.bench_mhz / self.c_mhz - 1) <= _CLOCK_TOLERANCE


def run(findings: Findings, scale: Scale) -> None:
    """Compares the legacy API's forward pass."""
    compare_with_c(findings, scale, yardsticks(scale))


def compare_with_c(findings: Findings, scale: Scale, cases: list[Case]) -> None:
    """Times the cases with bench and from C. Only one of the two has the GPU open at a time."""
    readies = ready_cases(findings, cases)
    pairs: dict[str, list[Pair]] = {name_of(ready.case): [] for ready in readies}
    for _ in range(_ROUNDS[scale]):
        with RestartingWorker() as worker:
            repeats = [(ready, time_once(worker, findings, ready)) for ready in readies]
        timed = [(ready, repeat) for ready, repeat in repeats if repeat and repeat.queued_ns]
        answers = run_jobs([_same_work(ready, repeat) for ready, repeat in timed])
        for (ready, repeat), answer in zip(timed, answers, strict=True):
            name = name_of(ready.case)
            if "queued_ns" not in answer:
                findings.expect(False, f"{name}: the C program gave no time: {answer}")
                continue
            if answer["required_bytes"] != ready.choice.required_bytes:
                needs = (
                    f"{ready.choice.required_bytes} bytes, and {answer['required_bytes']} from C"
                )
                findings.expect(False, f"{name}: the workspace needs {needs}")
            assert repeat.queued_ns is not None
            bench_mhz = repeat.passes[Pass.QUEUED].gpu_mhz
            pair = Pair(repeat.queued_ns, answer["queued_ns"], bench_mhz, answer.get("gpu_mhz"))
            pairs[name].append(pair)
            findings.row("Queued time per iteration", {"case": name, **asdict(pair)})
    for name, rounds in pairs.items():
        judge(findings, name, rounds)


def judge(findings: Findings, name: str, rounds: Sequence[Pair]) -> None:
    """Compares the medians of the rounds whose clocks match."""
    matched = [pair for pair in rounds if pair.clocks_match]
    if not matched:
        why = "the clocks never matched; lock them" if rounds else "there is no queued time"
        findings.inconclusive(f"{name}: {why}")
        return
    bench_ns = median(pair.bench_ns for pair in matched)
    c_ns = median(pair.c_ns for pair in matched)
    findings.expect(
        abs(bench_ns - c_ns) <= max(_TOLERANCE * c_ns, _TOLERANCE_NS),
        f"{name}: {bench_ns:.0f} ns, and {c_ns:.0f} ns from C ({bench_ns / c_ns - 1:+.1%})",
    )


def _same_work(ready: Ready, repeat: Repeat) -> Job:
    """The same workspace, blocks of the same length, and about as many of them."""
    iterations = ready.chunk.iterations
    blocks = min(_MOST_BLOCKS, -(-repeat.passes[Pass.QUEUED].iterations // iterations))
    engine = engine_of(ready.choice.resolved.algorithm)
    return Job("time", ready.case, ready.choice.given_bytes, iterations, blocks, engine)
