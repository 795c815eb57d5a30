"""A case's timeline, stored and read again."""

from dataclasses import replace

import pytest

from bench.analysis.tracing import trace_findings
from bench.errors import InputError
from bench.store.archive import encode_trace, read_case_timeline, trace_file
from tests.analysis.test_tracing import made_up_pass

CASE = "../a/case"


@pytest.fixture
def stored(tmp_path):
    path = trace_file(tmp_path, CASE)
    path.parent.mkdir()
    path.write_bytes(encode_trace(made_up_pass()))
    return path


def test_a_stored_timeline_gives_the_same_findings(tmp_path, stored):
    timeline = read_case_timeline(tmp_path / "summary.json", CASE)
    assert timeline.source == replace(made_up_pass().source, warmed=True)
    assert trace_findings(timeline, 2) == trace_findings(made_up_pass(), 2)


@pytest.mark.parametrize("kept", [0, 0.1, 0.9, None])
def test_a_cut_or_missing_file_is_named_with_the_next_step(tmp_path, stored, kept):
    data = stored.read_bytes()
    stored.unlink()
    if kept is not None:
        stored.write_bytes(data[: int(kept * len(data))])
    with pytest.raises(InputError, match=r"is (damaged|missing).*whole run folder"):
        read_case_timeline(tmp_path, CASE)
