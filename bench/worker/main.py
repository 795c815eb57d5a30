"""Runs a worker process, which answers requests until its supervisor hangs up."""

import os
import resource
import traceback
from contextlib import ExitStack
from functools import cached_property
from multiprocessing.connection import Connection
from typing import Any

from bench.errors import MachineError
from bench.gpu import nvtx
from bench.gpu.context import GpuContext
from bench.gpu.cudnn import load_cudnn
from bench.gpu.cupti import ActivityCollector
from bench.gpu.device import device_uuid
from bench.gpu.failure import CaseError
from bench.gpu.planner import read_device_profile
from bench.gpu.timer import Timer
from bench.model.summary import Status
from bench.orphans import die_with_parent
from bench.runner import messages
from bench.worker.budget import reserve_workspace
from bench.worker.experiments.rounds import run_experiments, time_stream_only
from bench.worker.inspection import inspect
from bench.worker.passes import cold_start, time_case
from bench.worker.peaks import measure_arithmetic, measure_bandwidth, measure_launch
from bench.worker.preview import prepare_to_rank, rank_engines
from bench.worker.probe import identify, probe
from bench.worker.steady_load import hold_load
from bench.worker.tracing import trace_case
from bench.worker.whole_output import check_whole_output


class Responder:
    """The part of a worker that answers requests, and holds the GPU open between them."""

    def __init__(self, owner: ExitStack) -> None:
        self._owner = owner

    @cached_property
    def context(self) -> GpuContext:
        """The open GPU. The first request that needs it opens it."""
        return self._owner.enter_context(GpuContext())

    @cached_property
    def timer(self) -> Timer:
        """The timer. It is opened on demand, so that a cold start precedes any kernel of ours."""
        return self._owner.enter_context(Timer(self.context))

    @cached_property
    def collector(self) -> ActivityCollector:
        """The CUPTI collector. It is opened after the context, so that it is closed before it."""
        self.context.stream.synchronize()
        return self._owner.enter_context(ActivityCollector())

    def answer(self, request: messages.Request[Any]) -> object:
        """Returns the result, `Ended`, or a `MachineError` for the supervisor to raise."""
        try:
            return self._serve(request)
        except CaseError as error:
            return messages.Ended(error.status, str(error))
        except MemoryError:
            return messages.Ended(Status.OUT_OF_MEMORY, "the host ran out of memory")
        except MachineError as error:
            return error

    def _serve(self, request: messages.Request[Any]) -> object:
        match request:
            case messages.Locate():
                return device_uuid()
            case messages.CudnnVersion():
                return load_cudnn().version
            case messages.PrepareToRank():
                return prepare_to_rank()
            case messages.RankEngines():
                return rank_engines(request)
            case messages.Inspect():
                return inspect(request)
            case messages.Start():
                reserve_workspace(self.context, request.workspace_bytes)
                return self.context.device.name
            case messages.Identify():
                nvtx.library()
                return identify(self.context)
            case messages.DescribeDevice():
                return read_device_profile(self.context.cudnn, self.context.handle)
            case messages.MeasureLaunch():
                return measure_launch(self.context, self.timer, request)
            case messages.MeasureBandwidth():
                return measure_bandwidth(self.context, self.timer, request)
            case messages.MeasureArithmetic():
                return measure_arithmetic(self.context, self.timer, request)
            case messages.Probe():
                return probe(self.context, self.timer, request)
            case messages.RunExperiments():
                return run_experiments(self.context, self.timer, request)
            case messages.TimeStreamOnly():
                return time_stream_only(self.context, self.timer, request)
            case messages.CheckWholeOutput():
                return check_whole_output(self.context, request.ready)
            case messages.Time():
                with nvtx.nvtx_range(request.ready.case.id):
                    return time_case(self.context, self.timer, request)
            case messages.HoldLoad():
                return hold_load(self.context, self.timer, request.ready)
            case messages.FreeWorkspace():
                return self.context.workspace.release()
            case messages.ColdStart():
                return cold_start(self.context, request.ready)
            case messages.CanTrace():
                with self.collector.recording():
                    return self.collector.version
            case messages.Trace():
                return trace_case(self.context, self.timer, self.collector, request)
        raise NotImplementedError(f"a worker cannot answer {type(request).__name__}")


def main(descriptor: int, supervisor_pid: int) -> None:
    """Serves one connection."""
    _bind_to(supervisor_pid)
    connection = Connection(descriptor)
    with ExitStack() as owner:
        responder = Responder(owner)
        try:
            while True:
                connection.send(responder.answer(connection.recv()))
        except EOFError:
            return
        except Exception:
            traceback.print_exc()
            os._exit(1)  # Clean-up could block on a GPU in an unknown state.


def _bind_to(supervisor_pid: int) -> None:
    """Makes this process die with the supervisor, even from inside a hung call.

    If memory runs out, the kernel is to kill this process first.
    """
    die_with_parent(supervisor_pid)
    # A core of a process with a GPU context can fill a board's disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    except OSError:
        pass  # Some containers forbid it, and the kernel then chooses by size.
