"""Simulated sweeps for judging regression rules. No number here was measured on a GPU.

A launch has 3% noise, correlated with its neighbour's, and one in a hundred is 1.2 to 2 times
too long. Each process adds its own offset to each case, and each run may add a drift.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace

from bench.analysis.comparison.result import Verdict
from bench.analysis.comparison.runs import compare_runs
from bench.model.summary import Repeat
from tests.views.summaries import record, summary

REPEATS = 5
LAUNCHES = 200
OFFSET = 0.01
LAUNCH_NOISE = 0.03
CORRELATION = 0.5
POOL = 5000
FIGURES = ("stream_ns", "queued_ns", "conv_ns", "graph_ns", "cold_ns")


@cache
def launch_pool():
    """The launches of many processes, as multiples of the true time; their means; their medians."""
    random = np.random.default_rng(0)
    noise = random.normal(0, LAUNCH_NOISE, (POOL, LAUNCHES))
    for launch in range(1, LAUNCHES):
        fresh = noise[:, launch] * np.sqrt(1 - CORRELATION**2)
        noise[:, launch] = CORRELATION * noise[:, launch - 1] + fresh
    outliers = np.where(random.random(noise.shape) < 0.01, random.uniform(1.2, 2, noise.shape), 1)
    launches = np.exp(noise) * outliers
    return launches, launches.mean(axis=1), np.median(launches, axis=1)


@dataclass
class SimulatedRun:
    """Both arrays are figures by cases by repeats."""

    levels_ns: np.ndarray
    draws: np.ndarray  # rows of the pool

    def launches_ns(self):
        """Cases by launches, all processes together: what the peers' rules look at."""
        launches = self.levels_ns[0, :, :, None] * launch_pool()[0][self.draws[0]]
        return launches.reshape(len(launches), -1)

    def summary(self):
        _, means, medians = launch_pool()
        columns = [
            (levels * (medians if figure == "conv_ns" else means)[draws]).tolist()
            for figure, levels, draws in zip(FIGURES, self.levels_ns, self.draws, strict=True)
        ]
        cases = [
            replace(_blank(index), repeats=list(map(_repeat, *figures)))
            for index, figures in enumerate(zip(*columns, strict=True))
        ]
        return summary(*cases)


def _repeat(stream, queued, conv, graph, cold):
    return Repeat(stream_ns=stream, queued_ns=queued, conv_ns=conv, graph_ns=graph, cold_ns=cold)


@cache
def _blank(index):
    return record(layer=str(index))


def simulate_run(random, times_ns, drift, independent):
    """With `independent`, each figure has noise of its own: five chances of a false alarm."""
    shape = (len(FIGURES) if independent else 1, len(times_ns), REPEATS)
    logs = random.normal(0, OFFSET, shape) + random.normal(0, drift, (*shape[:2], 1))
    arrays = (times_ns[:, None] * np.exp(logs), random.integers(POOL, size=shape))
    return SimulatedRun(*(np.broadcast_to(each, (len(FIGURES), *shape[1:])) for each in arrays))


def bench_rule(old, new):
    """Which cases the product calls slower, and whether it fails the sweep."""
    comparison = compare_runs(old.summary(), new.summary())
    slower = np.zeros(len(comparison.cases), bool)
    for case in comparison.cases:
        slower[int(case.record.layer)] = case.verdict is Verdict.SLOWER
    return slower, not comparison.passed
