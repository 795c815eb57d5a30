"""Runs convolutions through the engines of cuDNN's graph API, as a `Provider`."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from statistics import median

from bench.gpu.context import GpuContext
from bench.gpu.failure import CaseError
from bench.gpu.legacy import LegacyConvolution
from bench.gpu.loop import Call, replay
from bench.gpu.memory import WorkspaceLoan
from bench.gpu.operation_graph import TensorId
from bench.gpu.planner import Planner, RankedEngine, objection_to
from bench.gpu.resource import Resource
from bench.gpu.stream import EventPool, Stream, event_times_ns
from bench.gpu.tensors import Tensors
from bench.model.candidate import Engine, engine_of, rank_of
from bench.model.case import Case
from bench.model.summary import Resolved, Status

_SEARCH_ROUNDS = 5
_HOPELESS_FACTOR = 3  # An engine this much slower than the best is not timed again.
_PLANNING_TRIES = 3


class GraphConvolution(Resource):
    """The provider of one case on the graph API. `Provider` documents its methods."""

    def __init__(self, context: GpuContext, case: Case) -> None:
        self._context = context
        self._case = case
        self._planners: dict[Stream, Planner] = {}
        with self._acquiring():
            pass  # Planners and the legacy descriptors are opened when they are first needed.

    def named_candidate(self) -> Resolved | None:
        """Returns the engine that the case pins, or the one that holds the rank that it names."""
        if rank := rank_of(self._case.algorithm):
            entries = [entry for entry, _ in islice(self._planner.buildable(), rank)]
            if len(entries) < rank:
                reason = f"cuDNN's ranking for this layer ends at rank{len(entries)}"
                raise CaseError(Status.UNSUPPORTED, reason)
            return self._resolved(entries[-1])
        if engine := engine_of(self._case.algorithm):
            notes = self._planner.notes(engine)
            if objection := objection_to(notes, self._case):
                raise CaseError(Status.UNSUPPORTED, f"{engine.name} {objection}")
            return Resolved.of_engine(engine, self._case.precision.math, notes)
        return None

    def heuristic(self) -> Iterator[Resolved]:
        """Yields cuDNN's ranking under PyTorch's filters, building plans only as far as needed."""
        return (self._resolved(entry) for entry, _ in self._planner.buildable())

    def search_space(self, most_bytes: int) -> list[Resolved]:
        """Returns the first `engines` entries of the ranking that fit in so much workspace."""
        fitting = (each for each in self.heuristic() if self.workspace_bytes(each) <= most_bytes)
        return list(islice(fitting, self._case.engines))

    def find(self, tensors: Tensors, workspace: WorkspaceLoan) -> list[Resolved]:
        """Times the search space, and returns the engines that ran, fastest first.

        If nothing fits, it lists the engines that wanted more.
        """
        candidates = self.search_space(workspace.size_bytes)
        if not candidates:
            return list(self.heuristic())
        calls = {each: self.conv_call(each, tensors, workspace) for each in candidates}
        stream = self._context.stream
        times_ns = _least_times_ns(_those_that_run(calls, stream), stream)
        return sorted(times_ns, key=times_ns.__getitem__)

    def workspace_bytes(self, choice: Resolved) -> int:
        """Builds an engine's plan, and returns the workspace that the plan needs."""
        return self._planner.plan(_engine(choice)).workspace_bytes

    def planning_ns(self, choice: Resolved) -> tuple[float | None, float | None]:
        """Times the heuristic and the plan, each a few times, and returns the medians."""
        planner, tries = self._planner, range(_PLANNING_TRIES)
        plan_ns = float(median(planner.time_plan_ns(_engine(choice)) for _ in tries))
        try:
            planner.time_heuristic_ns()  # The first query of a process loads a library.
            return float(median(planner.time_heuristic_ns() for _ in tries)), plan_ns
        except CaseError:
            return None, plan_ns  # A pinned or fallback engine runs without this heuristic.

    def conv_call(self, choice: Resolved, tensors: Tensors, workspace: WorkspaceLoan) -> Call:
        """Prepares `cudnnBackendExecute` to run an engine, with whatever the case fuses."""
        planner = self._planner
        plan = planner.plan(_engine(choice))
        # A variant pack has no size for its workspace, so cuDNN could not refuse a short one.
        if workspace.size_bytes < plan.workspace_bytes:
            raise CaseError(
                Status.FAILED,
                f"{choice.engine} needs {plan.workspace_bytes:,} bytes of workspace, and was to "
                f"have {workspace.size_bytes:,}; run the sweep again",
            )
        addresses = {
            TensorId.X: tensors.x.address,
            TensorId.W: tensors.w.address,
            TensorId.Y: tensors.y.address,
        }
        if self._case.fused:
            # As in PyTorch, y doubles as the side input, whose weight is 0.
            addresses[TensorId.SIDE_INPUT] = tensors.y.address
            addresses[TensorId.BIAS] = tensors.bias.address
        pack = planner.variant_pack(addresses, workspace.address)
        label, handle = self._case.convolution.value, self._context.handle
        return planner.backend.execute_call(label, handle, plan.descriptor, pack)

    def bias_call(self, tensors: Tensors) -> Call:
        """Prepares the legacy API's call, so that the two APIs differ only in the engine."""
        return self._legacy.bias_call(tensors)

    def relu_call(self, tensors: Tensors) -> Call:
        """Prepares the legacy API's call, like `bias_call`."""
        return self._legacy.relu_call(tensors)

    @property
    def _planner(self) -> Planner:
        """The planner of the present handle, which is replaced with its stream."""
        context = self._context
        if context.stream not in self._planners:
            planner = Planner(context.cudnn, self._case, context.handle)
            self._planners[context.stream] = self._owned.enter_context(planner)
        return self._planners[context.stream]

    @cached_property
    def _legacy(self) -> LegacyConvolution:
        return self._owned.enter_context(LegacyConvolution(self._context, self._case))

    def _resolved(self, entry: RankedEngine) -> Resolved:
        return Resolved.of_engine(entry.engine, self._case.precision.math, entry.notes)


def _engine(choice: Resolved) -> Engine:
    engine = engine_of(choice.algorithm)
    assert engine is not None
    return engine


def _those_that_run(calls: dict[Resolved, Call], stream: Stream) -> dict[Resolved, Call]:
    """Makes each call once, which also loads its kernels, and drops those that cuDNN refuses.

    A fault on the GPU ends the search. It waits after each call, to name the engine at fault.
    """
    running, refusals = {}, []
    for choice, call in calls.items():
        try:
            replay([call])
            running[choice] = call
        except CaseError as error:
            refusals.append(error)
        try:
            stream.synchronize()
        except CaseError as error:
            reason = f"{choice.engine} failed in the search: {error}; try algorithms: all"
            raise CaseError(error.status, reason) from None
    if not running:
        raise refusals[0]
    return running


def _least_times_ns(calls: dict[Resolved, Call], stream: Stream) -> dict[Resolved, int]:
    """Times single calls on an idle GPU, in turns, and returns the least time of each."""
    times_ns: dict[Resolved, int] = {}
    record = stream.record_call()
    with EventPool() as pool:
        events = pool.take(2)
        for round_index in range(_SEARCH_ROUNDS):
            for choice, call in calls.items():
                replay([record, call, record], events=[int(event) for event in events])
                stream.synchronize()
                elapsed_ns = int(event_times_ns(events)[-1])
                times_ns[choice] = min(elapsed_ns, times_ns.get(choice, elapsed_ns))
            if round_index:  # One time alone may have been disturbed.
                bound_ns = _HOPELESS_FACTOR * min(times_ns.values())
                calls = {each: call for each, call in calls.items() if times_ns[each] <= bound_ns}
    return times_ns
