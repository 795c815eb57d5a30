"""`cache: cold` and both embeddings, held against the simulator's log."""

import pytest

import bench
from bench.errors import InputError
from bench.importers.load import load_plan
from bench.readers.run import read_run
from tests.product import LAYER

WIDE = LAYER | {"input": "1x128x32x32", "kernel": 1, "pad": 0, "cache": ["warm", "cold"]}
MISS_NS = 4 * (128 * 32 * 32 + 8 * 128) // 10  # x and w, at 10 GB/s
FLUSH_NS = 3000 + 4 * (4 << 20) / 150
EVENT_NS, FLOOR_NS = 700, 2300


def test_a_cold_case_pays_for_its_misses_and_never_for_the_flush(product):
    outcome = product.sweep(
        "--full",
        layers=[WIDE],
        duration=None,
        iterations=12,
        overrides="miss_gbps=10",
        variables={"SIM_CUPTI": "ok"},
    )
    warm_case, cold_case = outcome.summary.cases
    assert cold_case.id == f"{warm_case.id}/cache=cold"
    (warm,), (cold,) = warm_case.repeats, cold_case.repeats

    assert cold.conv_ns == pytest.approx(warm.conv_ns + MISS_NS, abs=100)
    assert cold.step_ns["relu"] == pytest.approx(warm.step_ns["relu"], abs=100)
    assert cold.queued_ns == pytest.approx(warm.queued_ns + MISS_NS + EVENT_NS, abs=EVENT_NS)
    assert cold.device_gap_ns == pytest.approx(warm.device_gap_ns, abs=100)
    assert cold.flush_ns == pytest.approx(FLOOR_NS + FLUSH_NS + EVENT_NS, abs=100)
    assert (warm.flush_ns, cold.host_late_ns) == (None, None)
    assert cold.host_ns >= 2 * 17_000 + 10_000

    # Outside the gate the host can be late, so these are held against the spans that were read.
    spans = [span for span in product.log("span") if not span["gated"] and span["convs"] == 1]
    missing = [span for span in spans if span["ops"] == 3 and span["busy_ns"] > MISS_NS]
    for figure, graph in ((cold.stream_ns, False), (cold.graph_ns, True)):
        lengths = [span["ns"] for span in missing if span["graph"] == graph]
        assert len(lengths) == 12
        assert figure == pytest.approx(sum(lengths) / 12, rel=0.002)

    launches = bench.load_launches(outcome.folder)
    queued = launches[(launches["case"] == cold_case.id) & (launches["pass"] == "queued_launches")]
    assert queued["gap_ns"].max() < 2 * EVENT_NS
    conv = queued[queued["step"] == "conv"]
    assert (conv["host_end_ns"] - conv["host_start_ns"]).min() >= 17_000

    assert (warm_case.trace is not None, cold_case.trace) == (True, None)
    assert read_run(outcome.folder).source.subject == warm_case.id
    with pytest.raises(InputError, match="with cache: warm"):
        read_run(outcome.folder, ["cache=cold"])

    text = " ".join(outcome.stdout.split())
    assert "A cold cache against a warm one" in text
    assert "Cases with a cold cache are not traced" in text
    assert "hidden by the flush" in text
    assert "only cache: warm shows whether it is host-bound" in text
    assert [case.id for case in load_plan(str(outcome.folder)).cases] == [
        warm_case.id,
        cold_case.id,
    ]


def test_both_embeddings_are_right_and_a_slow_one_shows_as_does_a_cliff(product):
    layers = [
        {"name": "audio", "input": "2x16x400", "filters": 32, "kernel": 11, "stride": 2, "pad": 5},
        LAYER | {"input": "1x32x8x8", "algorithms": "FFT", "grid": {"size": [29, 30, 31]}},
    ]
    outcome = product.sweep(
        "--full",
        layers=layers,
        embedding=["1xL", "Lx1"],
        duration=None,
        iterations=2,
        overrides="column_percent=600",
    )
    row, column, *square = outcome.summary.cases
    assert outcome.status == 0
    assert column.id == f"{row.id}/embedding=Lx1"
    assert [case.embedding for case in (row, column, *square)] == ["1xL", "Lx1", None, None, None]
    assert column.repeats[0].conv_ns > 2 * row.repeats[0].conv_ns
    assert "Both embeddings of a 1-D layer" in outcome.stdout
    assert load_plan(str(outcome.folder)).cases[1].id == column.id
    # Padded, 31 is the first size that needs a transform of 64.
    assert outcome.stdout.count("(cliff)") == outcome.stdout.count("1x32x31x31 (cliff)") == 1
