"""Records that a real CUPTI might withhold, and the simulator's never does."""

import numpy as np
import pytest

from bench.gpu.cupti import LAYOUTS, Activity, ActivityKind
from bench.gpu.failure import CaseError
from bench.worker.tracing import pass_timeline

STAMPS_NS = 10**18 + 1000 * np.arange(5)


def timeline_of(kinds):
    """Five calls of one step, each of which launches a kernel."""
    records = {kind: np.zeros(5 * (kind in kinds), layout) for kind, layout in LAYOUTS.items()}
    numbers = np.arange(1, 6)
    for kind in kinds:
        rows = records[kind]
        rows["correlationId"] = numbers
        if kind is ActivityKind.EXTERNAL_CORRELATION:
            rows["externalId"] = numbers
        else:
            rows["start"], rows["end"] = STAMPS_NS - 900, STAMPS_NS - 600
    activity = Activity(
        records, {0: "kernel"}, {(ActivityKind.RUNTIME, 0): "cudaLaunchKernel"}, dropped=0
    )
    return pass_timeline(activity, ["conv"], STAMPS_NS, "a GPU", "a case")


@pytest.mark.parametrize("withheld", [ActivityKind.EXTERNAL_CORRELATION, ActivityKind.RUNTIME])
def test_a_pass_whose_kernels_belong_to_no_step_is_an_error_not_an_empty_trace(withheld):
    kinds = {
        ActivityKind.CONCURRENT_KERNEL,
        ActivityKind.RUNTIME,
        ActivityKind.EXTERNAL_CORRELATION,
    }
    timeline, lacking = timeline_of(kinds)
    assert (len(timeline.ops), lacking) == (4, 0)
    with pytest.raises(CaseError, match="tied to a step"):
        timeline_of(kinds - {withheld})
