"""Builds made-up runs to compare. Times are given in microseconds; none was measured anywhere."""

import msgspec
import numpy as np

from bench.analysis.comparison.policy import Policy
from bench.analysis.comparison.runs import compare_runs
from tests.views.summaries import GEMM, US, record, repeat, summary

JITTER = (0.995, 1.0, 1.005, 0.998, 1.002)


def case(algorithm=GEMM, time=100, *, gpu=None, host=44, jitter=JITTER, figures=None, **fields):
    """`gpu` is the queued time, where it is not `time`. `figures` overrides fields of a repeat."""
    repeats = [
        repeat(
            time * each, (gpu or time) * each, **{"host_ns": host * US * each, **(figures or {})}
        )
        for each in jitter
    ]
    return record(algorithm, repeats=repeats, **fields)


def quiet_cases(count=6, **fields):
    """Other layers that do not change, as most of a real sweep does not."""
    return [case(layer=f"quiet{index}", **fields) for index in range(count)]


def noisy_cases(times, noise, seed, repeats=5):
    """One layer for each time, with an independent offset in each process."""
    offsets = np.random.default_rng(seed).lognormal(0, noise, (len(times), repeats)).tolist()
    return [
        case(time=float(time), jitter=jitter, layer=f"layer{index}")
        for index, (time, jitter) in enumerate(zip(times, offsets, strict=True))
    ]


def compared(old, new, **policy):
    """Lists of cases, among quiet ones."""
    runs = (summary(*cases, *quiet_cases()) for cases in (old, new))
    return compare_runs(*runs, Policy(**policy))


def judged(old, new, *also_new):
    """The result for one case."""
    comparison = compared([old], [new, *also_new])
    return next(each for each in comparison.cases if each.record.id == new.id)


def on_machine(run, **environment):
    run.environment.update(environment)
    return run


def save(path, run):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(run))
    return path
