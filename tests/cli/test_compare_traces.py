import json

import pytest

from bench.errors import InputError
from tests.cli.in_process import bench
from tests.trace import stories
from tests.trace.files import write_nsys
from tests.trace.program import MS, Program


@pytest.fixture
def compare(tmp_path):
    def run(old, new, *options):
        paths = [
            write_nsys(program.timeline(), tmp_path / f"{name}.sqlite")
            for name, program in (("old", old), ("new", new))
        ]
        return bench("compare", *paths, *options)

    return run


def loop(*times_ms):
    program = Program()
    for time_ms in times_ms:
        program.launch("kernel", round(time_ms * MS))
    return program


def test_a_fix_shows_in_the_step_the_causes_and_the_findings(compare):
    outcome = compare(stories.profiling_sync(), stories.profiling_sync(sync=False))
    lines = outcome.stdout.splitlines()
    assert lines[0] == "A step went from 5.93 ms ±0.0% to 4.91 ms ±0.0%: 1.2× faster."
    assert (outcome.exit_code, len(lines) <= 50, max(map(len, lines)) <= 100) == (0, True, True)
    parts = ("SIMULATED", "95% interval", "went: Sync drains queue", "by cause", "by kind")
    assert all(part in outcome.stdout for part in parts)


def test_a_slower_step_fails_and_its_parts_add_up(compare):
    outcome = compare(stories.profiling_sync(sync=False), stories.profiling_sync(), "--json")
    document = json.loads(outcome.stdout)
    assert (outcome.exit_code, document["verdict"], document["per_step"]) == (1, "slower", True)
    assert document["findings"]["came"] == ["sync_drains_queue", "launch_bound"]
    for side in (document["old"], document["new"]):
        parts_ns = [*side["causes"].values(), *side["busy_by_kind"].values()]
        assert sum(parts_ns) == pytest.approx(side["time_ns"])


@pytest.mark.parametrize(
    ("new", "options", "words", "status"),
    [
        ((1.01,) * 5, (), "the same, to within 3.0%", 0),
        ((1.1,) * 5, ("--threshold", "20"), "the same, to within 20%", 0),
        ((1.1,) * 5, ("--fail-on", "none"), "1.10× slower.", 0),
        ((1, 0.7, 1.3, 0.7, 1.3), (), "too much to rule out a change of 3.0%", 0),
        ((1, 0.7, 1.6, 0.9, 1.4), (), "vary too much", 0),
        ((1, 0.7, 1.6, 0.9, 1.4), ("--fail-on", "inconclusive"), "vary too much", 1),
    ],
)
def test_a_change_must_clear_the_noise_and_the_threshold(compare, new, options, words, status):
    outcome = compare(loop(1, 1, 1, 1, 1), loop(*new), *options)
    assert (words in " ".join(outcome.stdout.split()), outcome.exit_code) == (True, status)


def test_recordings_without_steps_have_no_error_bar_and_say_so(compare):
    outcome = compare(loop(1, 1), loop(2, 2))
    assert (
        "The whole trace went from 2 ms to 4 ms: 2.0× slower, with no error bar" in outcome.stdout
    )
    assert ("±" in outcome.stdout, outcome.exit_code) == (False, 0)


@pytest.mark.parametrize("option", ["--only", "--junit", "--html", "--accept"])
def test_options_for_runs_are_refused(compare, option, tmp_path):
    with pytest.raises(InputError, match=f"{option} is for runs"):
        compare(loop(1), loop(1), option, tmp_path / "x")


def test_simulated_and_real_traces_are_not_compared(compare):
    real = loop(1, 1)
    real.builder.device_names[0] = "A100"
    with pytest.raises(InputError, match="is simulated and"):
        compare(loop(1, 1), real)
