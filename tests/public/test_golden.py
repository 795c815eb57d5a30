"""A program written against a release keeps working: all that it could read is still there."""

import json

import pytest

from tests.public.surface import GOLDEN, SURFACE, Caller


def correct_the_tie(name, released):
    """Corrects the one result in the golden files that its release got wrong.

    In the stored run, 88ae76e chose IMPLICIT_GEMM for a lead of 0.1% over cuDNN's own pick, whose
    noise is 4%. That is a tie, and a tie goes to cuDNN's pick.
    """
    if name == "summary_csv":
        for row, standing in ((1, "tie"), (6, "tie"), (7, "best")):
            released[row]["standing"] = standing
    if name == "choices":
        (layer,) = released["layers"]
        released["workspace_bytes"] = layer["workspace_bytes"] = 636480
        layer |= {"algorithm": "IMPLICIT_PRECOMP_GEMM", "math": "TENSOR_OP", "stream_ns": 64656.0}
        layer["case"] = layer["case"].replace("ws=0", "ws=16MiB")
    if name == "header":
        for old, new in (
            ("WORKSPACE_BYTES 0ULL", "WORKSPACE_BYTES 636480ULL"),
            ("GEMM, CUDNN_DEFAULT_MATH, 0ULL", "PRECOMP_GEMM, CUDNN_TENSOR_OP_MATH, 636480ULL"),
        ):
            (line,) = (line for line in released if old in line)
            released[line.replace(old, new)] = released.pop(line)


def breaks(now, released, place=""):
    """Yields each released value that is gone or has changed. Keys added since do not matter."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            if key in now:
                yield from breaks(now[key], value, f"{place}/{key}")
            else:
                yield f"{place}/{key} is gone"
    elif isinstance(released, list) and isinstance(now, list) and len(now) == len(released):
        for index, pair in enumerate(zip(now, released, strict=True)):
            yield from breaks(*pair, f"{place}/{index}")
    elif now != (pytest.approx(released) if isinstance(released, float) else released):
        yield f"{place} was {released!r:.80} and is {now!r:.80}"


@pytest.mark.parametrize("name", SURFACE)
def test_what_was_released_still_holds(tmp_path, name):
    released = json.loads((GOLDEN / f"{name}.json").read_text())
    assert released
    correct_the_tie(name, released)
    assert list(breaks(SURFACE[name](Caller(tmp_path)), released)) == []


def test_a_lost_key_row_or_value_is_a_break_and_a_new_key_is_not():
    released = {"a": 1.0, "rows": [{"b": "x"}]}
    assert list(breaks({"a": 1.0 + 1e-9, "rows": [{"b": "x", "new": 1}]}, released)) == []
    assert list(breaks({"rows": [{"b": "y"}]}, released)) == [
        "/a is gone",
        "/rows/0/b was 'x' and is 'y'",
    ]
    assert len(list(breaks({"a": 1.1, "rows": []}, released))) == 2
