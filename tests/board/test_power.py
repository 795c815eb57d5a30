import pytest

from bench.board.jetson import PowerMode, current_mode, fastest_mode
from tests.board.trees import power_modes, write


@pytest.mark.parametrize(
    ("names", "fastest"),
    [
        (["MAXN", "MODE_15W", "MODE_30W", "MODE_50W"], 0),
        (["15W", "25W", "MAXN_SUPER"], 2),
        (["MAXN", "10W", "40W", "MAXN_SUPER"], 3),
        (["15W", "7W"], 0),
        (["MODE_15W_6CORE", "MODE_20W_2CORE", "MODE_20W_6CORE", "MODE_10W_DESKTOP"], 2),
    ],
)
def test_the_fastest_mode_is_not_always_mode_0(tmp_path, names, fastest):
    write(tmp_path, power_modes(names, 0))
    assert fastest_mode(tmp_path) == PowerMode(fastest, names[fastest])


def test_names_that_tell_nothing_give_no_fastest_mode(tmp_path):
    assert fastest_mode(write(tmp_path, power_modes(["QUIET", "ROBOT"], 0))) is None


def test_a_mode_with_no_name_keeps_its_number(tmp_path):
    assert current_mode(write(tmp_path, power_modes([], 8))).label == "mode 8"
