"""What test_planner runs in child processes, on the real cuDNN with no GPU."""

import ctypes
import json
import sys
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from bench.gpu.backend import Backend
from bench.gpu.backend_api import (
    Attribute,
    DescriptorType,
)
from bench.gpu.cudnn import load_cudnn
from bench.gpu.cudnn_api import FUNCTIONS, PROTOTYPES
from bench.gpu.failure import CaseError
from bench.gpu.loop import replay
from bench.gpu.planner import Planner, profile_in
from bench.model.candidate import Engine
from bench.model.devices import FIRST_WITH_DEVICE_PROFILES

ADDRESSES = {
    name: 0x7F00_0000_1000 + 0x1000 * index for index, name in enumerate(["x", "w", "y", "bias"])
}
WORKSPACE = 0x7F00_0000_9000

# cuDNN 8 cannot plan from a profile, and makes no handle without a GPU. It does take zeroed memory
# for the handle of a GPU of no known kind, and plans the engines that run on any.
_BLANK_HANDLE = ctypes.create_string_buffer(1 << 16)


def release():
    return load_cudnn().release


def _device(profile):
    if release() >= FIRST_WITH_DEVICE_PROFILES:
        return profile
    return ctypes.addressof(_BLANK_HANDLE)


def first_plans(cases, profile, count):
    """For each case, its first engines as (name, notes, workspace), or else the refusal."""
    return [_first_plans(case, profile, count) for case in cases]


def _first_plans(case, profile, count):
    try:
        with Planner(load_cudnn(), case, _device(profile)) as planner:
            return [
                (entry.engine.name, entry.notes, plan.workspace_bytes)
                for entry, plan in islice(planner.buildable(), count)
            ]
    except CaseError as error:
        return f"{error.status.value}: {error}"


def listed_and_rebuilt(cases, profile):
    """Describes each listed engine's plan, and the plan that its number and knobs alone give."""
    pairs = []
    for case in cases:
        with (
            Planner(load_cudnn(), case, _device(profile)) as listing,
            Planner(load_cudnn(), case, _device(profile)) as fresh,
        ):
            for entry, plan in listing.buildable():
                rebuilt = _described(fresh.plan(entry.engine)), fresh.notes(entry.engine)
                pairs.append((entry.engine, (_described(plan), entry.notes), rebuilt))
    return pairs


def _described(plan):
    """The plan's workspace, and cuDNN's own JSON of it where there is one."""
    text, count = ctypes.create_string_buffer(1 << 16), ctypes.c_int64()
    json_representation, characters = 405, 24
    arguments = (json_representation, characters, len(text), ctypes.byref(count), text)
    load_cudnn().status_of("cudnnBackendGetAttribute", plan.descriptor, *arguments)
    return plan.workspace_bytes, text.value


def refusal_of_engine(case, profile, engine):
    try:
        with Planner(load_cudnn(), case, _device(profile)) as planner:
            planner.plan(engine)
    except CaseError as error:
        return error.status.value, str(error)
    return None


def refusal_of_profile(case, profile):
    try:
        with Planner(load_cudnn(), case, profile) as planner:
            next(planner.ranking())
    except CaseError as error:
        return str(error)
    return None


def cuda_loaded_by_planning(case, profile):
    """The modules for CUDA's driver that are loaded once a plan is built."""
    assert not isinstance(_first_plans(case, profile, 1), str)
    return [name for name in sys.modules if name.startswith(("cuda.bindings", "bench.gpu.driver"))]


def profile_read_back(profile):

    settings = {Attribute.DEVICEPROP_JSON_REPRESENTATION: json.dumps(profile).encode()}
    with Backend(load_cudnn()) as backend:
        return profile_in(backend, backend.build(DescriptorType.DEVICEPROP, settings))


def execute_with_null_handle(cases, profile):
    """Runs each case's first engine through the provider and the native loop.

    Returns each engine's number, the error, and the workspace pointer that cuDNN holds.
    """
    from bench.gpu.engines import GraphConvolution

    tensors = SimpleNamespace(**{k: SimpleNamespace(address=v) for k, v in ADDRESSES.items()})
    workspace = SimpleNamespace(address=WORKSPACE, size_bytes=1 << 40)
    outcomes = []
    for case in cases:
        context = SimpleNamespace(cudnn=load_cudnn(), handle=_device(profile), stream="stream")
        with GraphConvolution(context, case) as provider, Backend(context.cudnn) as backend:
            choice = next(provider.heuristic())
            context.handle = 0
            call = provider.conv_call(choice, tensors, workspace)
            held = backend.read_number(call.arguments[2], Attribute.VARIANT_PACK_WORKSPACE)
            try:
                replay([call])
            except CaseError as error:
                outcomes.append((choice.engine, str(error), held))
    return outcomes


def notes_of_engines(numbered_cases, profile):
    """The notes of one engine for each case, given as a pair of its number and the case."""
    notes = []
    for number, case in numbered_cases:
        with Planner(load_cudnn(), case, _device(profile)) as planner:
            notes.append(planner.notes(Engine(number)))
    return notes


def trains_after(case, profile):
    """Says whether cuDNN 8 loads its training library for a case's direction, in either API."""
    cudnn = load_cudnn()
    for name in FUNCTIONS[case.direction]:
        assert cudnn.status_of(name, *(0 for _ in PROTOTYPES[name][1:]))
    _first_plans(case, profile, 1)
    return "libcudnn_cnn_train" in Path("/proc/self/maps").read_text()
