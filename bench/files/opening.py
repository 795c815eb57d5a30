"""Opens a file or a pipe once, unzips it, and hands out its content within limits."""

import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.errors import InputError
from bench.files.kinds import SNIFFED_BYTES, FileKind, kind_of
from bench.files.limits import SMALL_BYTES, Allowance, Tally
from bench.text import printable

_GZIP_START = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20


class OpenFile:
    """A file whose start has been read. The rest can be taken once, in chunks or whole."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self.path = path
        self.name = printable(str(path))  # This is safe to put in a message.
        self.gzipped = file.peek(2).startswith(_GZIP_START)
        self._file = file
        self._start()

    @cached_property
    def kind(self) -> FileKind | None:
        """What the file is, or None if its start is of no known kind."""
        return kind_of(self.head)

    def chunks(self) -> Iterator[bytes]:
        """Yields the unzipped content from its start, in constant memory."""
        chunk = self.head
        while chunk:
            yield chunk
            chunk = self._read(_CHUNK_BYTES)

    def whole(self, allowance: Allowance) -> bytearray:
        """Returns the unzipped content, unless it passes the allowance or will not fit in memory.

        A large file is measured before it is held, so that refusing it takes little memory. A pipe
        cannot be read twice, and is measured as it comes.
        """
        tally = Tally(self.name, allowance)
        status = os.fstat(self._file.fileno())
        is_regular = stat.S_ISREG(status.st_mode)
        if is_regular:
            tally.check_size(status.st_size)
        data = bytearray()
        for chunk in self.chunks():
            tally.add(chunk, self._counter.read_bytes if self.gzipped else None)
            if not is_regular or max(tally.size_bytes, status.st_size) <= SMALL_BYTES:
                data += chunk
            if tally.size_bytes > SMALL_BYTES:
                tally.check_memory()
        tally.check_memory()
        if len(data) < tally.size_bytes:
            self._file.seek(0)
            self._start()
            data = bytearray(tally.size_bytes)
            data[: len(self.head)] = self.head
            with memoryview(data) as view:
                read_bytes = len(self.head)
                while chunk := self._read(min(_CHUNK_BYTES, len(data) - read_bytes)):
                    view[read_bytes : read_bytes + len(chunk)] = chunk
                    read_bytes += len(chunk)
            del data[read_bytes:]  # The file may have shrunk meanwhile.
        return data

    def _start(self) -> None:
        self._counter = _CountingReader(self._file)
        self._content = gzip.GzipFile(fileobj=self._counter) if self.gzipped else self._file
        self.head = self._read(SNIFFED_BYTES)

    def _read(self, size_bytes: int) -> bytes:
        try:
            return self._content.read(size_bytes)
        except EOFError:
            fault = "a truncated or damaged gzip file"
        except (gzip.BadGzipFile, zlib.error) as error:
            fault = f"a damaged gzip file ({error})"
        raise InputError(f"{self.name} is {fault}. Copy it again.")


class _CountingReader(io.RawIOBase):
    """A file that counts the bytes that are read from it, since a pipe has no position."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.read_bytes = 0
        self._file = file

    def readinto(self, buffer: Any) -> int:
        size_bytes = self._file.readinto(buffer)
        self.read_bytes += size_bytes
        return size_bytes


@contextmanager
def opened(path: Path) -> Iterator[OpenFile]:
    """Opens a file for reading. The caller explains an OSError, since it knows what was wanted."""
    with path.open("rb") as file:
        yield OpenFile(path, file)


def read_whole(path: Path, allowance: Allowance) -> bytearray:
    """Returns a file's unzipped content, within the allowance."""
    with opened(path) as file:
        return file.whole(allowance)
