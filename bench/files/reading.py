"""Opens a file that someone else made: tells its kind, unzips it and decodes its text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from itertools import accumulate
from pathlib import Path

from bench.errors import InputError
from bench.text import printable

HEAD_BYTES = 1 << 16  # enough of a file's start to tell its format
UNDECODABLE = "\N{REPLACEMENT CHARACTER}"

_CHUNK_BYTES = 1 << 20
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Signature(Enum):
    """A format that can be told from the bytes that its files begin with."""

    ONNX = b"\x08"  # the tag of a model's first field, which protobuf writers put first
    SQLITE = b"SQLite format 3\0"
    NSIGHT_SYSTEMS = b"NVIDIA Tegra Profiler Report"  # on desktop GPUs too
    NSIGHT_COMPUTE = b"NVR\0"
    TENSORRT = b"ftrt"
    PICKLE = b"\x80\x02"
    HDF5 = b"\x89HDF"
    PNG = b"\x89PNG"
    EXCEL = b"\xd0\xcf\x11\xe0"
    ZIP = b"PK\x03\x04"
    GZIP = b"\x1f\x8b"
    ZSTD = b"\x28\xb5\x2f\xfd"
    XZ = b"\xfd7zXZ"
    BZIP2 = b"BZh"
    GIT_LFS = b"version https://git-lfs"


# These formats wrap the file that was meant. Each text continues the words "The file is".
HOW_TO_UNWRAP = {
    Signature.ZIP: "a zip archive or a workbook. Unpack it, or save the sheet as CSV.",
    Signature.EXCEL: "an Excel workbook. Save the sheet as CSV.",
    Signature.ZSTD: "compressed with zstd. Unpack it first.",
    Signature.XZ: "compressed with xz. Unpack it first.",
    Signature.BZIP2: "compressed with bzip2. Unpack it first.",
    Signature.GIT_LFS: "only a Git LFS pointer. Fetch the file with: git lfs pull",
}


def signature_of(head: bytes) -> Signature | None:
    """Returns the format that a file's first bytes announce. Plain text announces none."""
    return next((each for each in Signature if head.startswith(each.value)), None)


def is_gzipped(file: io.BufferedReader) -> bool:
    """Tells whether an open file is gzipped, without moving past its start."""
    return file.peek(2).startswith(Signature.GZIP.value)


@contextmanager
def unzipped(file: io.BufferedReader, path: Path) -> Iterator[io.BufferedIOBase]:
    """Yields an open file's content, unzipped if need be. Damage to it becomes an InputError."""
    if not is_gzipped(file):
        yield file
        return
    name = printable(str(path))
    try:
        with gzip.GzipFile(fileobj=file) as content:
            yield content
    except EOFError:
        raise InputError(f"{name} is a truncated or damaged gzip file. Copy it again.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Copy it again.") from None


def read_head(path: Path) -> bytes:
    """Returns the first `HEAD_BYTES` of a file, unzipped."""
    with path.open("rb") as file, unzipped(file, path) as content:
        return content.read(HEAD_BYTES)


def read_within(path: Path, limit_bytes: int) -> bytearray | None:
    """Returns a whole file, unzipped, or None if that is larger than the limit.

    A file that is too large is never held in memory, even if it is a small gzip file.
    """
    if path.stat().st_size > limit_bytes:
        return None
    data = bytearray()
    measured = False
    for chunk in _chunks(path):
        data += chunk
        if not measured and len(data) > limit_bytes // 16:
            if _unzips_past(path, limit_bytes):
                return None
            measured = True
    return data


def _unzips_past(path: Path, limit_bytes: int) -> bool:
    """Counts the bytes, since a gzip trailer's size wraps at 4 GiB and is noise in a cut file."""
    return any(size_bytes > limit_bytes for size_bytes in accumulate(map(len, _chunks(path))))


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file, unzipped(file, path) as content:
        while chunk := content.read(_CHUNK_BYTES):
            yield chunk


def decode(data: bytes | bytearray) -> str:
    """Returns a file's text with Unix line ends, whichever Unicode encoding it was saved in.

    Bad bytes become `UNDECODABLE`, so that a reader can allow them in comments.
    """
    text = data.decode(_encoding_of(data), errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def decode_sheet(data: bytes) -> str:
    """Decodes a CSV file, which Excel may have saved in the Windows code page."""
    if _encoding_of(data) == "utf-8":
        try:
            data.decode()
        except UnicodeDecodeError:
            data = data.decode("cp1252", errors="replace").encode()
    return decode(data)


def decode_in_chunks(head: bytes, rest: io.BufferedIOBase) -> Iterator[str]:
    """Yields the text of a file of any size in pieces. `head` has already been read from it."""
    characters = codecs.getincrementaldecoder(_encoding_of(head))(errors="replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    data = head
    while data:
        yield decoder.decode(data)
        data = rest.read(_CHUNK_BYTES)


def as_utf8(data: bytes | bytearray) -> bytes | bytearray:
    """Returns text as JSON parsers want it: UTF-8 with no byte-order mark. That is not copied."""
    if _encoding_of(data) == "utf-8" and not data.startswith(codecs.BOM_UTF8):
        return data
    return decode(data).encode()


def _encoding_of(data: bytes | bytearray) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"
