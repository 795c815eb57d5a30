import msgspec
import pytest

import bench
from tests.views.summaries import GEMM, PRECOMP, record, summary


def test_the_cases_of_several_runs_say_which_run_they_are_from(tmp_path):
    runs = [tmp_path / "old.json", tmp_path / "new.json"]
    for path, jetpack in zip(runs, ("5.1.2", "6.2"), strict=True):
        environment = {"jetpack": jetpack, "power_mode": "MAXN", "cuda": "12.6", "cudnn": "9.3.0"}
        cases = record(GEMM, 9), record(PRECOMP, 5)
        run = summary(*cases, board="agx-1", label=path.stem, environment=environment)
        path.write_bytes(msgspec.json.encode(run))
    table = bench.load_cases(*runs)
    assert table.equals(bench.load_cases(runs))
    assert list(table["jetpack"]) == ["5.1.2", "5.1.2", "6.2", "6.2"]
    columns = ["run", "board", "date", "label", "power_mode", "cuda", "cudnn"]
    expected = [str(runs[1]), "agx-1", "2025-01-01T00:00:00Z", "new", "MAXN", "12.6", "9.3.0"]
    assert list(table.loc[3, columns]) == expected


def test_no_run_is_an_error():
    with pytest.raises(bench.BenchError, match="no run"):
        bench.load_cases([])
