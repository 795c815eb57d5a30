import numpy as np

from bench.gpu.timer import TimedBlock
from bench.runner.messages import Chunk
from bench.worker.experiments.sampler import reading_of
from bench.worker.experiments.variants import PreparedVariant


def blocks(*elapsed_ns):
    """Of ten iterations, each of which took the host 100 ns."""
    return [TimedBlock(10, each, np.arange(11) * 100, 1000, 1300, None) for each in elapsed_ns]


def test_rare_holes_count_in_the_mean_and_not_in_the_usual_pace():
    reading = reading_of(PreparedVariant([]), blocks(2000, 9000, 2000, 7000))
    assert (reading.usual_ns, reading.mean_ns, reading.host_ns) == (200, 500, 100)


def test_only_queued_work_can_be_quicker_than_the_host():
    quick = blocks(400, 400, 1000, 1000)
    assert reading_of(PreparedVariant([]), quick).usual_ns == 100
    assert reading_of(PreparedVariant([], chunk=Chunk(8)), quick).usual_ns == 40
