"""Target: 10,000 cases are planned in under 2 s, however the config reaches that number."""

import msgspec
import pytest

from bench.importers.load import load_plan
from bench.model.records import new_record
from bench.model.summary import Summary

AXES = "algorithms: [all, heuristic, find]\nworkspace: [0, 1M, 16M, 256M, max]\nbatch: [1, 8]\n"


def write_config(folder, axes, layer_count):
    layers = "".join(
        f"  - {{name: layer{n}, input: 1x64x56x56, filters: {n + 1}, kernel: 3, pad: 1}}\n"
        for n in range(layer_count)
    )
    path = folder / "large.yaml"
    path.write_text(f"{axes}layers:\n{layers}")
    return str(path)


@pytest.mark.parametrize(
    ("axes", "layer_count"),
    [(AXES, 100), ("algorithms: heuristic\n", 10_000)],
    ids=["100_layers", "10000_layers"],
)
def test_planning_ten_thousand_cases(benchmark, tmp_path, axes, layer_count):
    plan = benchmark(load_plan, write_config(tmp_path, axes, layer_count))
    assert len({case.id for case in plan.cases}) == 10_000


def test_planning_ten_thousand_cases_from_a_summary(benchmark, tmp_path):
    cases = load_plan(write_config(tmp_path, AXES, 100)).cases
    summary = Summary(cases=[new_record(case) for case in cases])
    (tmp_path / "summary.json").write_bytes(msgspec.json.encode(summary))
    assert benchmark(load_plan, str(tmp_path)).cases == cases
