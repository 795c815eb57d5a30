"""An event clock that ticks every 1.024 µs, as an A100's does, on the simulator."""

import numpy as np
import pytest

from tests.product import LAYER


# With the first, an iteration lasts exactly 12 ticks, so all launches of a block read the same.
@pytest.mark.parametrize("kernel_ns", [5_889, 5_300])
def test_a_10_us_launch_is_right_within_2_percent(product, kernel_ns):
    outcome = product.sweep(
        overrides=f"tick_ns=1024,kernel_base_ns={kernel_ns},kernel_cap_ns=1,floor_ns=2999,"
        "event_floor_ns=1700,drift_ppm=0",
        layers=[LAYER],
        sequence=["conv"],
        repeats=2,
        duration=None,
        iterations=400,
    )
    repeats = outcome.rows["IMPLICIT_GEMM"].repeats
    (true_ns,) = {span["ns"] for span in product.log("span") if span["gated"] and span["ops"] == 1}
    assert [repeat.tick_ns for repeat in repeats] == [1024, 1024]
    assert np.mean([repeat.conv_ns for repeat in repeats]) == pytest.approx(true_ns, rel=0.02)
    assert [repeat.event_pair_ns for repeat in repeats] == pytest.approx([1700, 1700], abs=100)
