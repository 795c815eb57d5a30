"""The buffer callbacks, called as CUPTI would call them."""

import ctypes
from itertools import pairwise

import pytest

from bench.gpu.cupti import trace_buffers

BUFFERS = 8


def request():
    buffer, size, most = ctypes.c_void_p(1), ctypes.c_size_t(1), ctypes.c_size_t(1)
    trace_buffers().bench_buffer_requested(*map(ctypes.byref, (buffer, size, most)))
    assert most.value == 0
    return buffer.value, size.value


def complete(address, size, valid_bytes):
    sizes = map(ctypes.c_size_t, (size, valid_bytes))
    trace_buffers().bench_buffer_completed(None, 0, ctypes.c_void_p(address), *sizes)


def read_all():
    library, valid, filled = trace_buffers(), ctypes.c_size_t(), []
    while address := library.bench_filled_buffer(valid):
        filled.append((address, valid.value))
        library.bench_recycle_buffer(address)
    return filled


def test_a_buffer_is_lent_once_until_it_has_been_read():
    lent = sorted(request() for _ in range(BUFFERS))
    assert all(a + size <= b for (a, size), (b, _) in pairwise(lent))
    assert read_all() == []

    for number, buffer in enumerate(lent):
        complete(*buffer, 8 * number)
    assert read_all() == [(address, 8 * number) for number, (address, _) in enumerate(lent)]
    assert trace_buffers().bench_take_lost_buffers() == 0

    assert request() == lent[0]
    complete(*lent[0], 0)
    read_all()


@pytest.mark.parametrize(("valid_bytes", "lost"), [(0, 0), (64, 3)])
def test_a_request_is_never_declined_since_that_crashes_older_cuptis(valid_bytes, lost):
    kept = [request() for _ in range(BUFFERS)]
    for buffer in kept:
        complete(*buffer, 8)

    spares = [request() for _ in range(3)]
    assert len({*kept, *spares}) == BUFFERS + 3
    for address, size in spares:
        assert address
        assert (address % 8, size) == (0, kept[0][1])
        ctypes.memset(address, 0xFF, size)
        complete(address, size, valid_bytes)

    assert read_all() == [(address, 8) for address, _ in kept]
    assert [trace_buffers().bench_take_lost_buffers() for _ in range(2)] == [lost, 0]
