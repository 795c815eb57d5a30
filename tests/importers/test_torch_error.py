import pytest

from tests.cases import CASES
from tests.importers.imported import imported

DUMP = (CASES / "torch_error_dump.txt").read_text()
SNIPPET, BLOCK = DUMP[: DUMP.index("ConvolutionParams")], DUMP[DUMP.index("ConvolutionParams") :]


@pytest.mark.parametrize(
    "pasted",
    [SNIPPET, BLOCK, DUMP * 2, DUMP.replace("\n", "\n[rank0]: "), DUMP[: DUMP.index("weight:")]],
    ids=["snippet", "block", "twice", "prefixed", "cut short"],
)
def test_any_part_that_describes_the_layer_is_enough(tmp_path, pasted):
    assert imported(tmp_path, pasted).cases == imported(tmp_path, DUMP).cases


@pytest.mark.parametrize(("flag", "precision"), [("true", "tf32"), ("false", "fp32")])
def test_the_flags_the_layout_and_the_failed_pass_are_kept(tmp_path, flag, precision):
    text = BLOCK.replace("HALF", "FLOAT").replace("allow_tf32 = true", f"allow_tf32 = {flag}")
    text = text.replace("deterministic = false", "deterministic = true")
    text = text.replace("7200, 600, 30, 1", "7200, 1, 360, 12") + "Backward data algorithm: 1\n"
    [case] = imported(tmp_path, text).layers
    assert (case.precision.name, case.layout, case.deterministic) == (precision, "NHWC", True)
    assert case.direction == "backward_data"


def test_a_block_that_contradicts_its_own_output_is_left_out(tmp_path):
    result = imported(tmp_path, BLOCK.replace("padding = [0, 2, 0]", "padding = [0, 1, 0]"))
    assert result.counts == {}
    assert "the file says 2x24x20x30" in result.remarks
