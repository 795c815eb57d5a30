"""Asks cuDNN's graph API which engines it would run for a case, and builds their plans.

Nothing here runs anything. Given a device profile in place of a handle, it needs no GPU, no driver
and no CUDA bindings.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bench.gpu.backend import Backend, Descriptor
from bench.gpu.backend_api import (
    NUMERICAL_NOTES,
    Attribute,
    DescriptorType,
    HeuristicMode,
)
from bench.gpu.cudnn import Cudnn
from bench.gpu.failure import CaseError
from bench.gpu.operation_graph import OperationList, TensorId
from bench.gpu.resource import Resource
from bench.model.candidate import Engine
from bench.model.case import Case
from bench.model.devices import FIRST_WITH_DEVICE_PROFILES
from bench.model.precision import DataType, MathType
from bench.model.summary import Status

DeviceProfile = Mapping[str, Any]  # cuDNN's JSON description of a GPU

PYTORCHS_MODES = (HeuristicMode.INSTANT, HeuristicMode.FALLBACK)
# Asked how many knobs a configuration has, cuDNN says none, so the room is fixed.
MOST_KNOBS = 24
_MOST_NOTES = 32


@dataclass(frozen=True)
class RankedEngine:
    """One entry of cuDNN's ranking."""

    engine: Engine
    notes: tuple[str, ...]
    mode: HeuristicMode  # the list that it came from


@dataclass(frozen=True)
class EnginePlan:
    """An engine that is ready to run. Its descriptor lives as long as its planner."""

    descriptor: Descriptor
    workspace_bytes: int


def objection_to(notes: Sequence[str], case: Case) -> str | None:
    """Returns why PyTorch's filters would remove an engine with these notes, or else None."""
    precision = case.precision
    if "DOWN_CONVERT_INPUTS" in notes:
        return "rounds its inputs to a narrower type"
    if "NONDETERMINISTIC" in notes and case.deterministic:
        return "is not deterministic"
    exact_fp32 = precision.storage is DataType.FP32 and precision.math is MathType.FMA
    if "TENSOR_CORE" in notes and exact_fp32:
        return "uses Tensor Cores, which takes precision: tf32"
    return None


def read_device_profile(cudnn: Cudnn, handle: int) -> dict[str, Any] | None:
    """Returns cuDNN's own description of a handle's GPU, or None if it gives none."""
    if cudnn.release < FIRST_WITH_DEVICE_PROFILES:
        return None
    try:
        with Backend(cudnn) as backend:
            device = backend.build(DescriptorType.DEVICEPROP, {Attribute.DEVICEPROP_HANDLE: handle})
            return profile_in(backend, device)
    except (CaseError, ValueError):
        return None


def profile_in(backend: Backend, device: Descriptor) -> dict[str, Any] | None:
    """Returns the JSON object that a device's descriptor holds, or None if it is no object."""
    attribute = Attribute.DEVICEPROP_JSON_REPRESENTATION
    text = backend.read(device, attribute, backend.count(device, attribute))
    profile = json.loads(text.partition(b"\0")[0])
    return profile if isinstance(profile, dict) else None


class Planner(Resource):
    """The engines of one case on one device. Each method raises a `CaseError` if cuDNN refuses.

    It asks cuDNN nothing until it has to, because the first question loads cuDNN's engines.
    """

    def __init__(self, cudnn: Cudnn, case: Case, device: int | DeviceProfile) -> None:
        """`device` is a cuDNN handle, or the profile of a GPU that need not be there."""
        if not isinstance(device, int) and cudnn.release < FIRST_WITH_DEVICE_PROFILES:
            reason = f"cuDNN {cudnn.version} cannot plan without a GPU; that takes 9.8 or newer"
            raise CaseError(Status.UNSUPPORTED, reason)
        self._case = case
        self._device = device
        self._lists: dict[HeuristicMode, list[Descriptor]] = {}
        self._entries: dict[Descriptor, RankedEngine | None] = {}
        self._configurations: dict[Engine, Descriptor] = {}
        self._plans: dict[Engine, EnginePlan] = {}
        with self._acquiring() as stack:
            self.backend = stack.enter_context(Backend(cudnn))

    def ranking(self, modes: Sequence[HeuristicMode] = PYTORCHS_MODES) -> Iterator[RankedEngine]:
        """Yields each engine that cuDNN lists and PyTorch's filters keep, best first.

        A later mode is asked only when the earlier ones are used up. An entry may still fail to
        build. If there is none at all, it raises with the reason.
        """
        seen: set[Engine] = set()
        reason = "cuDNN lists no engine for this layer, layout and precision"
        for mode in modes:
            try:
                configurations = self._listed(mode)
            except CaseError as error:
                if error.status is not Status.UNSUPPORTED:
                    raise
                reason = str(error)
                continue
            for entry in filter(None, (self._entry(each, mode) for each in configurations)):
                if objection := objection_to(entry.notes, self._case):
                    reason = f"PyTorch's filters leave no engine: {entry.engine.name} {objection}"
                elif entry.engine not in seen:
                    seen.add(entry.engine)
                    yield entry
        if not seen:
            raise CaseError(Status.UNSUPPORTED, reason)

    def buildable(self) -> Iterator[tuple[RankedEngine, EnginePlan]]:
        """Yields the entries of the ranking that build, with their plans. These are the ranks."""
        refusal, found = None, False
        for entry in self.ranking():
            try:
                plan = self.plan(entry.engine)
            except CaseError as error:
                if error.status is not Status.UNSUPPORTED:
                    raise
                refusal = refusal or error
                continue
            found = True
            yield entry, plan
        if refusal and not found:
            raise refusal

    def notes(self, engine: Engine) -> tuple[str, ...]:
        """Returns the numerical notes of any engine, whether or not cuDNN lists it."""
        graph = self._graph
        try:
            return self._notes(self._engine(graph, engine.number))
        except CaseError as error:
            raise _refusal(engine, error) from None

    def plan(self, engine: Engine) -> EnginePlan:
        """Returns an engine's plan, which is built once.

        An engine that the ranking has not given yet is made from its number and knobs.
        """
        if engine not in self._plans:
            self._plans[engine] = self._build_plan(engine)
        return self._plans[engine]

    def variant_pack(self, addresses: Mapping[TensorId, int], workspace: int) -> Descriptor:
        """Returns the descriptor that tells a plan where its tensors and its workspace are."""
        return self.backend.build(
            DescriptorType.VARIANT_PACK,
            {
                Attribute.VARIANT_PACK_DATA_POINTERS: list(addresses.values()),
                Attribute.VARIANT_PACK_UNIQUE_IDS: list(addresses),
                Attribute.VARIANT_PACK_WORKSPACE: workspace,
            },
        )

    def time_heuristic_ns(self) -> int:
        """Queries the first heuristic afresh, and returns the host's time in that."""
        graph = self._graph
        began = time.monotonic_ns()
        self._query(graph, PYTORCHS_MODES[0])
        return time.monotonic_ns() - began

    def time_plan_ns(self, engine: Engine) -> int:
        """Builds an engine's plan afresh, and returns the host's time in that."""
        self.plan(engine)  # The first build, which may load libraries, is not the one timed.
        began = time.monotonic_ns()
        self._build_plan(engine)
        return time.monotonic_ns() - began

    @cached_property
    def _graph(self) -> Descriptor:
        operations = OperationList(self.backend, self._case).build()
        handle = self._on_device(Attribute.OPERATIONGRAPH_HANDLE, None)
        return self.backend.build(
            DescriptorType.OPERATIONGRAPH, {Attribute.OPERATIONGRAPH_OPS: operations, **handle}
        )

    @cached_property
    def _described_device(self) -> Descriptor:
        text = json.dumps(self._device, default=dict).encode()
        return self.backend.build(
            DescriptorType.DEVICEPROP, {Attribute.DEVICEPROP_JSON_REPRESENTATION: text}
        )

    def _on_device(
        self, for_handle: Attribute | None, for_profile: Attribute | None
    ) -> dict[Attribute, int]:
        """Returns the setting that ties a descriptor to the device, if its kind takes one."""
        if isinstance(self._device, int):
            return {} if for_handle is None else {for_handle: self._device}
        return {} if for_profile is None else {for_profile: self._described_device}

    def _listed(self, mode: HeuristicMode) -> list[Descriptor]:
        if mode not in self._lists:
            self._lists[mode] = self._query(self._graph, mode)
        return self._lists[mode]

    def _heuristic(self, graph: Descriptor, mode: HeuristicMode) -> Descriptor:
        return self.backend.build(
            DescriptorType.ENGINEHEUR,
            {
                Attribute.ENGINEHEUR_OPERATION_GRAPH: graph,
                Attribute.ENGINEHEUR_MODE: mode,
                **self._on_device(None, Attribute.ENGINEHEUR_DEVICEPROP),
            },
        )

    def _query(self, graph: Descriptor, mode: HeuristicMode) -> list[Descriptor]:
        backend, results = self.backend, Attribute.ENGINEHEUR_RESULTS
        heuristic = self._heuristic(graph, mode)
        most = backend.count(heuristic, results)
        listed = backend.read_descriptors(heuristic, results, DescriptorType.ENGINECFG, most)
        backend.forget_refusals()
        return listed

    def _entry(self, configuration: Descriptor, mode: HeuristicMode) -> RankedEngine | None:
        if configuration not in self._entries:
            self._entries[configuration] = self._read_entry(configuration, mode)
        return self._entries[configuration]

    def _read_entry(self, configuration: Descriptor, mode: HeuristicMode) -> RankedEngine | None:
        """Reads one of the heuristic's results. It returns None for a placeholder."""
        backend = self.backend
        engines = backend.read_descriptors(
            configuration, Attribute.ENGINECFG_ENGINE, DescriptorType.ENGINE, 1
        )
        number = backend.read_number(engines[0], Attribute.ENGINE_GLOBAL_INDEX) if engines else -1
        if number < 0:
            return None
        choices = backend.read_descriptors(
            configuration, Attribute.ENGINECFG_KNOB_CHOICES, DescriptorType.KNOB_CHOICE, MOST_KNOBS
        )
        knobs = [
            (
                backend.read_number(choice, Attribute.KNOB_CHOICE_KNOB_TYPE),
                backend.read_number(choice, Attribute.KNOB_CHOICE_KNOB_VALUE),
            )
            for choice in choices
        ]
        engine = Engine.of(number, knobs)
        self._configurations.setdefault(engine, configuration)
        return RankedEngine(engine, self._notes(engines[0]), mode)

    def _notes(self, engine: Descriptor) -> tuple[str, ...]:
        numbers = self.backend.read(engine, Attribute.ENGINE_NUMERICAL_NOTE, _MOST_NOTES)
        names = dict(enumerate(NUMERICAL_NOTES))
        return tuple(names.get(number, f"NOTE_{number}") for number in sorted(numbers))

    def _engine(self, graph: Descriptor, number: int) -> Descriptor:
        return self.backend.build(
            DescriptorType.ENGINE,
            {
                Attribute.ENGINE_OPERATION_GRAPH: graph,
                Attribute.ENGINE_GLOBAL_INDEX: number,
                **self._on_device(None, Attribute.ENGINE_DEVICEPROP),
            },
        )

    def _configure(self, graph: Descriptor, engine: Engine) -> Descriptor:
        settings: dict[Attribute, int | list[int]] = {
            Attribute.ENGINECFG_ENGINE: self._engine(graph, engine.number)
        }
        if engine.knobs:
            settings[Attribute.ENGINECFG_KNOB_CHOICES] = [
                self.backend.build(
                    DescriptorType.KNOB_CHOICE,
                    {
                        Attribute.KNOB_CHOICE_KNOB_TYPE: knob,
                        Attribute.KNOB_CHOICE_KNOB_VALUE: value,
                    },
                )
                for knob, value in engine.knobs
            ]
        return self.backend.build(DescriptorType.ENGINECFG, settings)

    def _build_plan(self, engine: Engine) -> EnginePlan:
        graph = self._graph
        device = self._on_device(
            Attribute.EXECUTION_PLAN_HANDLE, Attribute.EXECUTION_PLAN_DEVICEPROP
        )
        try:
            configuration = self._configurations.get(engine) or self._configure(graph, engine)
            plan = self.backend.build(
                DescriptorType.EXECUTION_PLAN,
                {Attribute.EXECUTION_PLAN_ENGINE_CONFIG: configuration, **device},
            )
        except CaseError as error:
            raise _refusal(engine, error) from None
        return EnginePlan(
            plan, self.backend.read_number(plan, Attribute.EXECUTION_PLAN_WORKSPACE_SIZE)
        )


def _refusal(engine: Engine, error: CaseError) -> CaseError:
    """Returns the error for an engine that does not build. PyTorch skips it, whatever the cause."""
    status = Status.OUT_OF_MEMORY if error.status is Status.OUT_OF_MEMORY else Status.UNSUPPORTED
    return CaseError(status, f"{engine.name} does not build: {error}")
