import time

import numpy as np
import pytest

from bench.gpu.loop import replay
from bench.gpu.memory import Buffer
from bench.model.trials import LONG_GAP_NS
from bench.worker.experiments.holes import watch

pytestmark = pytest.mark.gpu


# Less than a packet, a ragged tail, and more than one turn of the grid.
@pytest.fixture(params=[3, 1001, None], ids=["short", "ragged", "large"])
def count(request, context):
    return request.param or context.device.sm_count * 32 * 256 * 16 + 5


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_relu_clears_the_negative_values_and_keeps_the_rest(context, dtype, count):
    values = np.resize(np.random.default_rng(0).uniform(-127, 127, 1009).astype(dtype), count)
    with Buffer(values.nbytes) as y:
        y.upload(values, context.stream)
        replay([context.kernels.relu("relu", y, values.itemsize, context.stream)])
        result = y.download(context.stream).view(dtype)
    assert np.array_equal(result, np.where(values > 0, values, 0))


def test_fill_clears_its_bytes_and_no_others(context, count):
    with Buffer(count + 64) as target:
        target.upload(np.full(count + 64, 7, np.uint8), context.stream)
        replay([context.kernels.fill("fill", target, count, context.stream)])
        result = target.download(context.stream)
    assert not result[:count].any()
    assert np.all(result[count:] == 7)


def test_the_watcher_runs_for_its_slices_and_loses_no_more_than_passed(context):
    began = time.monotonic_ns()
    seen = watch(context, 15_000_000)
    took_ns = time.monotonic_ns() - began
    assert seen.watched_ns == 20_000_000
    assert took_ns > 0.9 * seen.watched_ns
    assert seen.jumps * LONG_GAP_NS <= seen.away_ns <= took_ns
