"""Declares how large a file may be where it is read whole. docs/limits.md lists every limit."""

from dataclasses import dataclass

from bench.errors import InputError
from bench.files.memory import require_memory
from bench.units import format_bytes

MAX_LINE_BYTES = 1 << 20
MAX_EXPANSION = 250  # Traces shrink by 10 to 40 times, and zeros by 1,000.
SMALL_BYTES = 64 << 20  # So much may be held before it is known to fit, and may expand freely.


@dataclass(frozen=True)
class Allowance:
    """The most that one kind of file may hold, and the memory that its reader takes.

    The figures for memory are estimates. Those of traces and models are measured peaks, rounded up.
    """

    noun: str
    most_bytes: int
    advice: str
    memory_per_byte: int
    record_mark: bytes = b""  # This occurs once for each record.
    memory_per_record: int = 0


_SHORTER = "Record fewer iterations."
JSON_TRACE = Allowance("a JSON trace", 1 << 30, _SHORTER, 2, b"{", 320)
TEXT_TRACE = Allowance("a CSV or text trace", 1 << 30, _SHORTER, 3, b"\n", 500)
RUN_FILE = Allowance("a run's file", 1 << 30, "Check that a sweep wrote it.", 6, b"{", 250)
MODEL = Allowance("an ONNX model", 2 << 30, "Export it with its weights as external data.", 3)
LAYER_TEXT = Allowance("a list of layers", 16 << 20, "Split it.", 4, b"\n", 100)
ACCEPTED = Allowance("a list of accepted regressions", 16 << 20, "Check the path.", 30)
LAYER_JSON = Allowance("a JSON list of layers", 16 << 20, "Split it.", 30)


class Tally:
    """A running count of a file's content, which refuses it as soon as it passes a limit."""

    def __init__(self, name: str, allowance: Allowance) -> None:
        self.size_bytes = 0
        self._name = name
        self._allowance = allowance
        self._records = 0
        self._line_bytes = 0

    def check_size(self, size_bytes: int) -> None:
        """Refuses content of this size if it is over the limit."""
        allowance = self._allowance
        if size_bytes > allowance.most_bytes:
            raise InputError(
                f"{self._name} is over the limit of {format_bytes(allowance.most_bytes)} for "
                f"{allowance.noun}, counted after decompression. {allowance.advice}"
            )

    def add(self, chunk: bytes, zipped_bytes: int | None) -> None:
        """Counts more content. `zipped_bytes` is how much of a gzip file it has all taken."""
        allowance = self._allowance
        self.size_bytes += len(chunk)
        if allowance.record_mark:
            self._records += chunk.count(allowance.record_mark)
        if allowance.record_mark == b"\n":
            self._check_line(chunk)
        self.check_size(self.size_bytes)
        if zipped_bytes and self.size_bytes > max(SMALL_BYTES, MAX_EXPANSION * zipped_bytes):
            raise InputError(
                f"{self._name} is a gzip file that expands past the limit of {MAX_EXPANSION} times "
                "its size, so it is mostly filler. Check the file; if it is right, gunzip it first."
            )

    def check_memory(self) -> None:
        """Refuses the content so far if reading it would take more memory than there is."""
        allowance = self._allowance
        needed_bytes = self.size_bytes * allowance.memory_per_byte
        needed_bytes += self._records * allowance.memory_per_record
        require_memory(self._name, needed_bytes, allowance.advice)

    def _check_line(self, chunk: bytes) -> None:
        last_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        self._line_bytes = len(chunk) - 1 - last_end + (self._line_bytes if last_end < 0 else 0)
        if self._line_bytes > MAX_LINE_BYTES:
            raise InputError(
                f"{self._name} has a line that passes the limit of {format_bytes(MAX_LINE_BYTES)}, "
                "so it is damaged. Export it again."
            )
