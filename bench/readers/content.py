"""The bytes of a text trace, gzipped or not, within a size limit."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
MAX_TEXT_BYTES = 1 << 30

_HEAD_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 22


def read_head(path: Path) -> bytes:
    """The first bytes, decompressed: enough to tell the format."""
    with _opened(path) as file:
        return file.read(_HEAD_BYTES)


def read_content(path: Path) -> bytearray:
    """The whole file, decompressed. One that is too large is refused without being held."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise _too_large(path)
    content = bytearray()
    checked = False
    with _opened(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            content += chunk
            if not checked and len(content) > MAX_TEXT_BYTES // 16:
                _check_decompressed_size(path)
                checked = True
    return content


def _check_decompressed_size(path: Path) -> None:
    """By counting: the size in a gzip trailer wraps at 4 GiB, and is noise in a cut file."""
    size_bytes = 0
    with _opened(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            size_bytes += len(chunk)
            if size_bytes > MAX_TEXT_BYTES:
                raise _too_large(path)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    with path.open("rb") as file:
        if not file.peek(2).startswith(GZIP_MAGIC):
            yield file
            return
        try:
            with gzip.GzipFile(fileobj=file) as unzipped:
                yield unzipped
        except EOFError:
            raise InputError(f"{path} is a truncated gzip file. Copy it again.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is over the limit of {MAX_TEXT_BYTES / (1 << 30):g} GiB of JSON or CSV, counted "
        "after decompression. Record fewer iterations."
    )
