import pytest

from tests.trace import stories
from tests.trace.program import MS, US, Program


def step_of(program, **scope):
    return program.explained(**scope).devices[0].step


def test_a_repeated_sequence_of_kernels_is_a_step():
    step = step_of(stories.profiling_sync())
    assert (step.count, step.kernels, step.range, step.deviation_ns) == (5, 47, None, 0)


def test_the_outermost_numbered_range_is_the_step_even_if_its_kernels_vary():
    program = Program()
    for frame in range(6):
        with program.range(f"frame {frame}"):
            for layer in range(4 + frame % 2):
                with program.range("layer"):
                    program.launch(f"kernel{frame * layer}", MS)
    step = step_of(program)
    assert (step.count, step.range) == (5, "frame")
    assert step.mean_ns == pytest.approx(4.6 * MS, rel=0.01)


def test_slow_first_steps_are_left_out():
    program = Program()
    for number in range(8):
        program.work(50 * MS if number < 2 else 0)
        program.launch("kernel", MS)
    assert step_of(program).mean_ns == pytest.approx(MS, rel=0.01)


def test_a_repeated_block_of_one_pass_is_no_step():
    program = Program()
    for name in [*"abcdefghij", *"xy" * 12, *"klmnopqrst"]:
        program.launch(name, 100 * US)
    assert step_of(program) is None


def test_the_layers_inside_one_profiler_step_are_no_steps():
    program = Program()
    with program.range("ProfilerStep#3"):
        for name in "xy" * 12:
            program.launch(name, 100 * US)
    assert step_of(program) is None
