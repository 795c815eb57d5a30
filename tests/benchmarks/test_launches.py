"""A million launches: from blocks to figures, and from a run folder to a DataFrame."""

import numpy as np

import bench
from bench.gpu.timer import Brackets, TimedBlock
from bench.importers.load import load_plan
from bench.model.records import new_record
from bench.model.summary import Pass, Summary
from bench.store.archive import encode_archive
from bench.store.writer import RunWriter
from bench.worker.figures import PassBlocks, summarise

LABELS = ["conv", "relu", "memset", "fill"]
ITERATIONS = 50


def made_up_passes(launches):
    chance = np.random.default_rng(0)

    def block():
        times = np.cumsum(chance.integers(500, 20_000, 2 * ITERATIONS * len(LABELS) + 1))
        starts, ends, previous = (
            part.reshape(ITERATIONS, -1) for part in (times[1::2], times[2::2], times[:-1:2])
        )
        brackets = Brackets(starts, ends, starts - previous, previous, previous + 9000, 3000)
        return TimedBlock(
            ITERATIONS, int(times[-1]), times[::2], int(times[-1]), 1300.0, None, brackets
        )

    blocks = launches // 2 // ITERATIONS // len(LABELS)
    return {name: PassBlocks([block() for _ in range(blocks)]) for name in Pass}


def test_summarising_and_packing_a_million_launches(benchmark):
    launches = 1_000_000 if benchmark.enabled else 10_000
    passes = made_up_passes(launches)

    def summarise_and_pack():
        _, columns = summarise(passes, LABELS)
        encode_archive(columns)
        return len(columns["gap_ns"])

    assert benchmark(summarise_and_pack) == launches


def test_loading_a_million_launches_of_500_repeats(benchmark, tmp_path):
    cases = 100 if benchmark.enabled else 2
    records = [new_record(case) for case in load_plan("orin").cases[:cases]]
    repeat, columns = summarise(made_up_passes(2000), LABELS)
    with RunWriter(tmp_path, lambda _: {}) as run:
        run.begin(Summary(cases=records))
        for record in records * 5:
            record.sequence = tuple(LABELS)
            run.save_repeat(record, repeat, columns)
        run.finish(complete=True)
    assert len(benchmark(bench.load_launches, tmp_path)) == cases * 10_000
