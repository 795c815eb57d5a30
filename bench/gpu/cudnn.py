"""Loads cuDNN 8 or 9, and explains its statuses."""

import ctypes
import functools
import os
from contextlib import ExitStack
from typing import Any

from bench.board.remedies import REINSTALL
from bench.board.variables import CUDNN_VARIABLE
from bench.errors import MachineError
from bench.gpu import backend_api, cudnn_api, libraries
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call, address_of
from bench.model.summary import Status

# The forwarder aborts the process when it cannot open one of these, so they are opened first.
SUB_LIBRARIES = {8: ("ops_infer", "cnn_infer"), 9: ("graph", "ops", "cnn")}
# A filter's gradient needs these too. An install that is meant for inference may lack them, and
# still run backward-data, which is how a transposed convolution runs.
TRAINING_SUB_LIBRARIES = {8: ("ops_train", "cnn_train"), 9: ()}

# By major version. ARCH_MISMATCH counts as unsupported, since one data type or algorithm can get
# it on a working install; a cuDNN that does not fit the GPU at all fails the start-up convolution.
BROKEN_INSTALL = {8: {11, 14}, 9: {1002, 1008, 3005, 3006, 3008, 3009}}
ALLOCATION_FAILED = {8: {2}, 9: {4003, 4004}}
NOT_SUPPORTED = {8: {6, 9}, 9: set(range(3000, 4000))}


class Cudnn:
    """One loaded copy of cuDNN."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self.path = libraries.path_of(library)
        self.major = 9 if hasattr(library, "cudnnGetLastErrorString") else 8
        self._load_sub_libraries(SUB_LIBRARIES[self.major])
        self._functions: dict[str, Any] = {}
        for name, types in cudnn_api.PROTOTYPES.items():
            if self.major >= 9 or name not in cudnn_api.ONLY_IN_CUDNN_9:
                self._declare(name, *types)
        # A legacy sweep does without the graph API, so only the cases that need it may miss it.
        for name, types in backend_api.PROTOTYPES.items():
            if hasattr(library, name):
                self._declare(name, *types)
        self._load_wheels_cublas()

    @property
    def release(self) -> tuple[int, int, int]:
        """The major version, the minor version and the patch level."""
        number = self._functions["cudnnGetVersion"]()
        major, rest = divmod(number, 10_000 if self.major >= 9 else 1000)
        return major, rest // 100, rest % 100

    @property
    def version(self) -> str:
        """The version, such as `9.3.0`."""
        return ".".join(map(str, self.release))

    @property
    def cuda_version(self) -> int:
        """The CUDA runtime that it was built with, as 1000 * major + 10 * minor."""
        return int(self._functions["cudnnGetCudartVersion"]())

    def load_training_libraries(self) -> None:
        """Opens the parts of cuDNN that only a filter's gradient needs."""
        self._load_sub_libraries(TRAINING_SUB_LIBRARIES[self.major])

    def has(self, name: str) -> bool:
        """Says whether this copy has one of the declared functions."""
        return name in self._functions

    def address_of(self, name: str) -> int:
        """Returns the address of a function, for the native loop to call."""
        return address_of(self._library, name)

    def status_of(self, name: str, *arguments: object) -> int:
        """Calls a function, and returns its status."""
        return int(self._functions[name](*arguments))

    def call(self, name: str, *arguments: object) -> None:
        """Calls a function that returns a status, and raises unless that is success."""
        if status := self.status_of(name, *arguments):
            raise self.decode(status, name)

    def create(self, kind: str, owner: ExitStack) -> int:
        """Creates a cuDNN object, which `owner` destroys.

        `kind` is `TensorDescriptor` or the like, or is empty for a handle.
        """
        created = ctypes.c_void_p()
        self.call(f"cudnnCreate{kind}", ctypes.byref(created))
        owner.callback(self._functions[f"cudnnDestroy{kind}"], created)
        return created.value or 0

    def prepared(self, label: str, name: str, *arguments: int) -> Call:
        """Prepares a cuDNN call for the native loop."""
        assert len(arguments) == len(self._functions[name].argtypes)
        return Call(label, self.address_of(name), arguments, self.decode)

    def decode(self, status: int, doing: str) -> Exception:
        """Returns the error to raise for a status, in cuDNN's own words."""
        error = self.case_error(status, doing)
        if status in BROKEN_INSTALL[self.major]:
            return MachineError(f"The cuDNN install is broken. {error}. {REINSTALL}")
        return error

    def case_error(self, status: int, doing: str) -> CaseError:
        """Returns the error for a status that costs only its case, even if a library is missing."""
        reason = f"{doing}: {self._functions['cudnnGetErrorString'](status).decode()}"
        if detail := self.last_error():
            reason += f" ({detail})"
        if status in ALLOCATION_FAILED[self.major]:
            return CaseError(Status.OUT_OF_MEMORY, reason)
        if status in NOT_SUPPORTED[self.major] or status in BROKEN_INSTALL[self.major]:
            return CaseError(Status.UNSUPPORTED, reason)
        return CaseError(Status.FAILED, reason)

    def last_error(self) -> str:
        """Returns cuDNN's reason for its last failure, and clears it. cuDNN 8 keeps none."""
        if self.major < 9:
            return ""
        text = ctypes.create_string_buffer(512)
        self._functions["cudnnGetLastErrorString"](text, len(text))
        return " ".join(text.value.decode(errors="replace").split())

    def _declare(self, name: str, result: str, *parameters: str) -> None:
        function = self._functions[name] = self._library[name]
        function.restype = cudnn_api.ctypes_type(result)
        function.argtypes = [cudnn_api.ctypes_type(each) for each in parameters]

    def _load_sub_libraries(self, parts: tuple[str, ...]) -> None:
        for part in parts:
            name = f"libcudnn_{part}.so.{self.major}"
            beside = self.path.resolve().with_name(name)
            # A copy that the user chose must not borrow parts of the installed one.
            only_beside = beside.exists() or CUDNN_VARIABLE in os.environ
            try:
                ctypes.CDLL(str(beside) if only_beside else name, mode=ctypes.RTLD_GLOBAL)
            except OSError as error:
                raise MachineError(
                    f"The cuDNN install at {self.path.parent} is broken: {error}. {REINSTALL}"
                ) from None

    def _load_wheels_cublas(self) -> None:
        """Loads cuBLAS from CUDA 13's wheel, whose folder cuDNN 9.12's wheel does not search."""
        major = self.cuda_version // 1000
        cublas = self.path.parent / f"../../cu{major}/lib/libcublasLt.so.{major}"
        if cublas.is_file():
            try:
                ctypes.CDLL(str(cublas))
            except OSError as error:
                raise MachineError(f"Cannot load cuBLAS: {error}. {REINSTALL}") from None


@functools.cache
def load_cudnn() -> Cudnn:
    """Loads the cuDNN that this process measures."""
    chosen = os.environ.get(CUDNN_VARIABLE)
    try:
        return Cudnn(libraries.load([chosen] if chosen else ["libcudnn.so.9", "libcudnn.so.8"]))
    except (libraries.LibraryNotFoundError, AttributeError) as error:
        raise MachineError(f"Cannot load cuDNN: {error}. {REINSTALL}") from None
