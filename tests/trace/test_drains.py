import pytest

from bench.model.timeline import CopyDirection
from tests.trace import stories
from tests.trace.program import LAUNCH_NS, MS, US, WAKE_NS, Program


def drained(program):
    return {drain.value: ns for drain, ns in program.explained().devices[0].drained_by.items()}


@pytest.mark.parametrize(
    ("wait", "drain"),
    [
        (lambda program: program.sync(), "sync"),
        (lambda program: program.sync("cudaFree"), "free"),
        (lambda program: program.copy(CopyDirection.TO_HOST, 65537, US, True), "pageable_copy"),
        (lambda program: program.copy(CopyDirection.TO_HOST, 65536, US, True), "readback"),
        (lambda program: program.copy(CopyDirection.TO_HOST, 4, US, call="cudaMemcpy"), "readback"),
        (lambda program: (program.copy(CopyDirection.TO_HOST, 4, US), program.sync()), "readback"),
        (lambda program: (program.copy(CopyDirection.TO_DEVICE, 4, US), program.sync()), "sync"),
    ],
)
def test_a_wait_is_credited_with_the_host_work_that_it_exposes(wait, drain):
    program = Program()
    program.launch("long", 5 * MS)
    wait(program)
    program.work(MS)
    program.launch("next", US)
    assert drained(program) == {drain: pytest.approx(WAKE_NS + MS + LAUNCH_NS, abs=1500)}


def test_a_wait_gets_no_more_than_it_had_waited():
    program = Program()
    program.launch("short", 100 * US)
    waited_ns = program.gpu_ns - program.host_ns
    program.sync()
    for _ in range(5):
        program.work(60 * US)
        program.launch("next", US)
    assert drained(program) == {"sync": waited_ns}


def test_credit_ends_once_an_operation_is_queued_in_time():
    program = Program()
    program.launch("long", 50 * MS)
    program.sync()
    program.launch("first", 100 * US)
    program.launch("queued behind it", US)
    program.work(10 * MS)
    program.launch("late for another reason", US)
    assert drained(program) == {"sync": WAKE_NS + LAUNCH_NS}


def test_a_sync_on_a_busy_gpu_is_blameless():
    assert drained(stories.healthy()) == {}
