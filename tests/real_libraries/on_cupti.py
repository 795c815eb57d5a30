"""Runs in a child process, on the real CUPTI and the real NVTX."""

import ctypes

import numpy as np

from bench.gpu import nvtx
from bench.gpu.cupti import ActivityParser
from bench.gpu.cupti_api import CannotTraceError, load_cupti
from bench.gpu.loop import host_delay, replay
from bench.worker.tracing import pass_timeline


def walk(cuda_major, writer_path, stamps_ns):
    """The timeline of the writer's buffer and its dropped count, or why CUPTI will not walk it."""
    buffer = (ctypes.c_uint64 * 1024)()
    valid_bytes = ctypes.CDLL(writer_path).fill(buffer)
    parser = ActivityParser(load_cupti(cuda_major))
    try:
        parser.read(ctypes.addressof(buffer), valid_bytes)
    except CannotTraceError as error:
        return str(error)
    return pass_timeline(parser.activity(0), ["conv"], np.array(stamps_ns), "a GPU", "a case")


def mark_two_iterations(tool_path):
    """What a tool that NVTX has loaded sees."""
    with nvtx.nvtx_range("case µ"):
        replay(nvtx.in_ranges([host_delay(1), host_delay(1)]), 2)
    return ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(tool_path), "seen")))
