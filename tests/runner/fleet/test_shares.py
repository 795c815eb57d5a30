from bench.runner.fleet.shares import share_of, share_out
from tests.config.typed import plan


def layers(**durations_s):
    lines = (
        f"  - {{name: {name}, input: 1x8x8x8, filters: 8, kernel: 3, duration: {seconds}s}}\n"
        for name, seconds in durations_s.items()
    )
    return plan(f"algorithms: [implicit_gemm, gemm]\nlayers:\n{''.join(lines)}")


def test_shares_take_about_as_long_and_keep_the_configs_order():
    shares = share_out(layers(a=1, b=2, long=6, c=3), ["one", "two"])
    assert shares == {"one": ["long"], "two": ["a", "b", "c"]}


def test_a_board_gets_nothing_rather_than_part_of_a_layer():
    whole = layers(a=1)
    assert share_out(whole, ["one", "two"]) == {"one": ["a"], "two": []}
    assert share_of(whole, ["a"]) == whole
