"""Answers the simulator's questions about the graph API by asking the real cuDNN.

The simulator starts this as a child with its own libraries off the path, so the real cuDNN finds
no driver, and plans for the device profile in the question. It shares no code with the product.

Each line of input is a JSON object with `device` and `graph`, and perhaps `mode`, or `engine` with
or without `knobs`. Each line of output is a status, the numbers asked for, `;` and any reason.
"""

import ctypes
import functools
import hashlib
import json
import os
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

RECORDING = Path(__file__).with_name("recorded_plans.json")
FOLDER_VARIABLE = "PLAN_RECORDING_FOLDER"  # record_plans.py gathers answers there.
OLDEST_VERSION = 90800
UNANSWERED = -1
ROOM = 64  # for notes and knobs

# The numbers of cudnn_graph.h: kinds of descriptor, types of element, and attributes.
ENGINE, ENGINECFG, ENGINEHEUR, EXECUTION_PLAN, KNOB_CHOICE, DEVICEPROP = 2, 3, 4, 5, 7, 38
BOOLEAN, INT64, FLOAT, HEUR_MODE, KNOB_TYPE, NOTE, DESCRIPTOR, CHAR = 2, 3, 4, 8, 9, 11, 15, 24
HEUR_MODE_OF, HEUR_GRAPH, HEUR_RESULTS, HEUR_DEVICE = 200, 201, 202, 204
CFG_ENGINE, CFG_KNOBS = 300, 302
PLAN_CONFIG, PLAN_WORKSPACE, PLAN_DEVICE = 401, 402, 407
KNOB_KIND, KNOB_VALUE = 600, 601
ENGINE_GRAPH, ENGINE_INDEX, ENGINE_NOTES, ENGINE_DEVICE = 1300, 1301, 1303, 1307
DEVICE_JSON = 2702
CTYPES = {
    BOOLEAN: ctypes.c_bool,
    INT64: ctypes.c_int64,
    FLOAT: ctypes.c_float,
    DESCRIPTOR: ctypes.c_void_p,
    CHAR: ctypes.c_char,
}


class RefusedError(Exception):
    """The real cuDNN returned a status other than success. The message is the answer."""


class Session:
    """The real descriptors of one question."""

    def __init__(self, library, stack):
        self._library = library
        self._stack = stack

    def answer(self, question):
        """Returns the numbers that the question asks for."""
        self._last_error()
        device = self._build(
            DEVICEPROP, (DEVICE_JSON, CHAR, json.dumps(question["device"]).encode())
        )
        graph = self._build_tree(*question["graph"])
        if "mode" in question:
            return self._ranking(graph, device, question["mode"])
        if "engine" not in question:
            return []
        engine = self._build(
            ENGINE,
            (ENGINE_GRAPH, DESCRIPTOR, [graph]),
            (ENGINE_INDEX, INT64, [question["engine"]]),
            (ENGINE_DEVICE, DESCRIPTOR, [device]),
        )
        if "knobs" not in question:
            return [self._note_bits(engine)]
        return self._workspace(engine, device, question["knobs"])

    def _ranking(self, graph, device, mode):
        """Returns the count first reported, then each entry's number, notes, and counted knobs."""
        heuristic = self._build(
            ENGINEHEUR,
            (HEUR_GRAPH, DESCRIPTOR, [graph]),
            (HEUR_MODE_OF, HEUR_MODE, [mode]),
            (HEUR_DEVICE, DESCRIPTOR, [device]),
        )
        reported = self._get(heuristic, HEUR_RESULTS, DESCRIPTOR, None)
        numbers = [reported]
        for config in self._descriptors(heuristic, HEUR_RESULTS, ENGINECFG, reported):
            (engine,) = self._descriptors(config, CFG_ENGINE, ENGINE, 1)
            knobs = self._descriptors(config, CFG_KNOBS, KNOB_CHOICE, ROOM)
            numbers += [*self._read(engine, ENGINE_INDEX, INT64), self._note_bits(engine)]
            numbers.append(len(knobs))
            for knob in knobs:
                numbers += self._read(knob, KNOB_KIND, KNOB_TYPE)
                numbers += self._read(knob, KNOB_VALUE, INT64)
        return numbers

    def _workspace(self, engine, device, knobs):
        choices = [
            self._build(KNOB_CHOICE, (KNOB_KIND, KNOB_TYPE, [kind]), (KNOB_VALUE, INT64, [value]))
            for kind, value in knobs
        ]
        chosen = [(CFG_KNOBS, DESCRIPTOR, choices)] if choices else []
        config = self._build(ENGINECFG, (CFG_ENGINE, DESCRIPTOR, [engine]), *chosen)
        plan = self._build(
            EXECUTION_PLAN, (PLAN_CONFIG, DESCRIPTOR, [config]), (PLAN_DEVICE, DESCRIPTOR, [device])
        )
        return self._read(plan, PLAN_WORKSPACE, INT64)

    def _note_bits(self, engine):
        return sum(1 << note for note in self._read(engine, ENGINE_NOTES, NOTE, ROOM))

    def _build_tree(self, kind, *attributes):
        """Builds a descriptor as the program described it, with those that it holds."""
        settings = [
            (name, element, [self._build_tree(*each) for each in values])
            if element == DESCRIPTOR
            else (name, element, values)
            for name, element, values in attributes
        ]
        return self._build(kind, *settings)

    def _build(self, kind, *settings):
        descriptor = self._create(kind)
        for name, element, values in settings:
            array = (CTYPES.get(element, ctypes.c_int) * len(values))(*values)
            count = ctypes.c_int64(len(values))
            self._call("SetAttribute", ctypes.c_void_p(descriptor), name, element, count, array)
        self._call("Finalize", ctypes.c_void_p(descriptor))
        return descriptor

    def _create(self, kind):
        descriptor = ctypes.c_void_p()
        self._call("CreateDescriptor", kind, ctypes.byref(descriptor))
        self._stack.callback(self._library.cudnnBackendDestroyDescriptor, descriptor)
        return descriptor.value

    def _descriptors(self, descriptor, name, kind, most):
        array = (ctypes.c_void_p * most)(*(self._create(kind) for _ in range(most)))
        return array[: self._get(descriptor, name, DESCRIPTOR, array)] if most else []

    def _read(self, descriptor, name, element, most=1):
        array = (CTYPES.get(element, ctypes.c_int) * most)()
        return array[: self._get(descriptor, name, element, array)]

    def _get(self, descriptor, name, element, array):
        count, room = ctypes.c_int64(), ctypes.c_int64(0 if array is None else len(array))
        arguments = (name, element, room, ctypes.byref(count), array)
        self._call("GetAttribute", ctypes.c_void_p(descriptor), *arguments)
        return count.value

    def _call(self, name, *arguments):
        if status := self._library[f"cudnnBackend{name}"](*arguments):
            raise RefusedError(f"{status};{self._last_error()}")

    def _last_error(self):
        text = ctypes.create_string_buffer(200)
        self._library.cudnnGetLastErrorString(text, ctypes.c_size_t(len(text)))
        return " ".join(text.value.decode(errors="replace").split())


@functools.cache
def real_library():
    """Returns the path of a real libcudnn_graph that can plan here, or None if there is none.

    The cuBLASLt that it needs is looked for first, since cuDNN aborts the process without it.
    """
    for nvidia in (Path(entry, "nvidia") for entry in sys.path):
        path = nvidia / "cudnn/lib/libcudnn_graph.so.9"
        if path.is_file() and any(nvidia.glob("*/lib/libcublasLt.so.*")):
            return path if version_of(path) >= OLDEST_VERSION else None
    return None


def version_of(path):
    """Returns the version of the wheel that holds a library, as cuDNN 9 numbers it."""
    for record in path.parents[3].glob("nvidia_cudnn_cu*.dist-info"):
        major, minor, patch = map(int, record.stem.partition("-")[2].split(".")[:3])
        return major * 10_000 + minor * 100 + patch
    return 0


@functools.cache
def _loaded(path):
    for cublas in path.parents[2].glob("cu13/lib/libcublasLt.so.*"):
        ctypes.CDLL(str(cublas))  # cuDNN 9.12's wheel does not search this folder.
    return ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)


def ask_cudnn(path, question):
    """Returns the real library's answer."""
    with ExitStack() as stack:
        try:
            numbers = Session(_loaded(path), stack).answer(question)
        except RefusedError as refusal:
            return str(refusal)
    return " ".join(map(str, [0, *numbers])) + ";"


def key_of(question):
    """Returns a question's name among stored answers. The scenario's own name is no part of it."""
    unnamed = {**question, "device": {**question["device"], "deviceName": ""}}
    unnamed["tf32"] = os.environ.get("NVIDIA_TF32_OVERRIDE")  # The real cuDNN reads this.
    return hashlib.sha256(json.dumps(unnamed, sort_keys=True).encode()).hexdigest()[:20]


def answer(question):
    """Returns the real library's answer, which may be kept from earlier, or a recorded one."""
    path = None if os.environ.get("SIM_PLANS") == "recorded" else real_library()
    if path is None:
        return _recorded().get(key_of(question)) or (
            f"{UNANSWERED};this layer's plans were not recorded, and the simulator has no real "
            "cuDNN 9.8 or newer with cuBLAS to ask; `scripts/test --version` installs both"
        )
    stored = _store(path) / key_of(question)
    with suppress(OSError):
        return stored.read_text()
    text = ask_cudnn(path, question)
    # Loading the real library takes a second, and every repeat is a new process.
    with suppress(OSError):
        stored.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=stored.parent, delete=False) as staged:
            staged.write(text)
        Path(staged.name).replace(stored)
    return text


@functools.cache
def _recorded():
    return json.loads(RECORDING.read_text())["answers"]


@functools.cache
def _store(path):
    """Returns the folder of answers that this script got from this library."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    about = repr((version_of(path), path.stat().st_size)).encode()
    digest = hashlib.sha256(about + Path(__file__).read_bytes()).hexdigest()[:20]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "bench" / "simulator-plans" / digest


def main():
    """Answers until the simulator hangs up."""
    os.closerange(3, 1024)  # The program's own connections must close when it ends.
    for name in [name for name in os.environ if name.startswith("CUDNN_")]:
        del os.environ[name]  # Kept answers must depend on nothing but their key.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # cuDNN prints its complaints on standard output.
    with suppress(ConnectionError, KeyboardInterrupt):
        for line in sys.stdin:
            print(answer(json.loads(line)), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
