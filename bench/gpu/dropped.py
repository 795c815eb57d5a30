"""Recovers, from cuDNN's log, the engines that its heuristic silently drops.

The log's callback is documented and its wording is not, so a caller checks that the entries that
were returned and those that were recovered add up to the number that cuDNN counted.
"""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench.gpu.cudnn import Cudnn
from bench.model.case import Case
from bench.model.ranking import gpu_only_kind

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_SET_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_void_p, _CALLBACK)
_ERRORS_WARNINGS_AND_INFO = 14
_RECORD_NAME = b"engine_config_support_checks"
_ENTRY = re.compile(r'engineConfig:.*?"engineId":\s*(-?[0-9]+)')
_REASON = re.compile(r"Reason: (.*)")
# These show a check that failed for want of a driver, a library, a cuBLAS handle or a device.
_MACHINES_FAULT = re.compile(
    r"RUNTIME_PREREQUISITE_MISSING|INCOMPATIBLE_CUDA|SUBLIBRARY_|NOT_INITIALIZED;|"
    r"INTERNAL_ERROR|EXECUTION_FAILED|host.?reserved.?space",
    re.IGNORECASE,
)
_NO_CAUSE = "getStatus()"  # The engine could not be made. Any cause is in the complaint before.


@dataclass(frozen=True)
class DroppedEngine:
    """An entry that cuDNN ranked and did not give, with its complaints, innermost first."""

    number: int
    complaints: str

    @property
    def reason(self) -> str:
        """The first complaint's reason, or all the text if none is marked as one."""
        found = _REASON.search(self.complaints)
        return (found[1] if found else self.complaints).strip()

    def may_run(self, case: Case) -> bool:
        """Returns whether a GPU might pass it, which holds unless cuDNN gave a cause in the layer.

        A complaint about an earlier entry can stand before an entry's own, so a cause is not
        believed of an engine that needs a GPU, or in a fused graph, where those are not known.
        """
        if blames_the_machine(self.complaints) or not _REASON.search(self.complaints):
            return True
        if _NO_CAUSE not in self.complaints:
            return False
        return _NO_CAUSE in self.reason or case.fused or bool(gpu_only_kind(self.number, case))


def blames_the_machine(complaint: str) -> bool:
    """Returns whether cuDNN complains of the machine that asks, and so not of the layer."""
    return bool(_MACHINES_FAULT.search(complaint))


def parse_dropped(record: str) -> list[DroppedEngine]:
    """Returns the entries of one record of the log, in the order of their ranks."""
    _, *pieces = _ENTRY.split(record)
    return list(map(DroppedEngine, map(int, pieces[::2]), pieces[1::2]))


@contextmanager
def noting_dropped(cudnn: Cudnn) -> Iterator[list[DroppedEngine]]:
    """Yields a list that holds, after the block, the engines that its one query dropped."""
    set_callback = _SET_CALLBACK(cudnn.address_of("cudnnSetCallback"))
    dropped: list[DroppedEngine] = []
    _records.clear()
    set_callback(_ERRORS_WARNINGS_AND_INFO, None, _receive)
    try:
        yield dropped
    finally:
        set_callback(0, None, _receive)  # With no callback at all, cuDNN 9.8 prints its errors.
    if _records:  # A query that leaves no engine logs its record twice.
        dropped += parse_dropped(_records[0])


def _keep_record(_severity: int, _user: int, _debug: int, message: int) -> None:
    if _RECORD_NAME in ctypes.string_at(message):
        _records.append("\n".join(_lines_at(message)))


# cuDNN has one callback for the whole process, and holds on to it.
_records: list[str] = []
_receive = _CALLBACK(_keep_record)


def _lines_at(address: int) -> Iterator[str]:
    """Yields the lines of a message. Each ends with a zero, and an empty one ends the message."""
    while line := ctypes.string_at(address):
        yield line.decode(errors="replace")
        address += len(line) + 1
