import ctypes
import time

import numpy as np
import pytest

from bench.errors import MachineError
from bench.gpu import loop
from bench.gpu.loop import Call, host_delay, replay


def recording(seen, label, *arguments, fail_on=None, takes_event=False):
    @ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * len(arguments))
    def function(*received):
        seen.append((label, *received))
        return 7 if len(seen) == fail_on else 0

    address = ctypes.cast(function, ctypes.c_void_p).value
    return Call(label, address, arguments, LookupError, function, takes_event)


@pytest.mark.parametrize("count", [1, 6, 7, 13, loop.MAX_ARGUMENTS])
def test_every_argument_arrives_whole_and_in_order(count):
    seen, arguments = [], [2**64 - 1 - index for index in range(count)]
    replay([recording(seen, "call", *arguments)])
    assert seen == [("call", *arguments)]


def test_events_are_taken_in_turn_around_the_body():
    seen = []
    record, step = recording(seen, "event", 0, 9, takes_event=True), recording(seen, "step", 1)
    replay([step, record], 2, before=[record], after=[record], events=[11, 12, 13, 14])
    assert [call[1] for call in seen] == [11, 1, 12, 1, 13, 14]


def test_too_few_events_are_refused_before_any_call():
    seen = []
    with pytest.raises(ValueError, match="record 3 events"):
        replay([recording(seen, "event", 0, takes_event=True)], 3, events=[1, 2])
    assert seen == []


def test_the_first_failure_stops_the_loop_names_the_step_and_opens_the_gate():
    seen, flag = [], ctypes.c_uint32(0)
    body = [recording(seen, "conv", 1), recording(seen, "relu", 2, fail_on=4)]
    with pytest.raises(LookupError) as raised:
        replay(body, 10, release=ctypes.addressof(flag))
    assert (raised.value.args, len(seen), flag.value) == ((7, "relu"), 4, 1)


def test_stamps_are_on_pythons_monotonic_clock_and_bracket_each_call():
    began = time.monotonic_ns()
    stamps = replay([host_delay(50_000)], 3)
    assert began <= stamps[0] < stamps[-1] <= time.monotonic_ns()
    assert len(stamps) == 4
    assert (np.diff(stamps) >= 50_000).all()


@pytest.mark.parametrize(("compiler", "words"), [("no-such-cc", "not found"), ("false", "build")])
def test_a_missing_or_broken_compiler_names_the_fix(monkeypatch, tmp_path, compiler, words):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(MachineError, match=rf"(?s){words}.*apt install build-essential"):
        loop.launch_loop.__wrapped__()
    assert list((tmp_path / "bench").iterdir()) == []
