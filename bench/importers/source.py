"""Opens a file, tells from its content what it is, and hands it to that reader."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from bench.config.faults import Invalid
from bench.errors import InputError, MachineError
from bench.files import decode, encoding_of
from bench.importers import signatures
from bench.importers.cudnn_log import HOW_TO_RECORD, read_log
from bench.importers.inventory import Inventory
from bench.importers.log_records import is_log
from bench.importers.shape_table import find_header, read_table
from bench.importers.table_columns import NEEDED
from bench.text import printable
from bench.units import format_bytes

_CHUNK_BYTES = 1 << 20
_MAX_TABLE_BYTES = 16 << 20
_SUFFIXES = (".onnx", ".csv", ".tsv", ".log")
_UNKNOWN = f"it is not an ONNX model, a cuDNN API log or a CSV of shapes. {NEEDED}\n{HOW_TO_RECORD}"


class _Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


def read_inventory(path: Path, dimensions: Sequence[str] = ()) -> Inventory:
    """`dimensions` holds the values of `--dim`. The file is read once, so it may be a pipe."""
    try:
        with path.open("rb") as file:
            return inventory_of(file, path, dimensions)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(str(path))}: {error.strerror}. "
            f"Give an ONNX model, a cuDNN API log or a CSV of shapes.\n{HOW_TO_RECORD}"
        ) from None


def inventory_of(file: io.BufferedReader, path: Path, dimensions: Sequence[str]) -> Inventory:
    """Does the same for a file that is already open, at its start."""
    source = printable(str(path))
    try:
        packed = signatures.is_gzip(file.peek(2))
        return _read(gzip.GzipFile(fileobj=file) if packed else file, source, dimensions)
    except Invalid as fault:
        raise InputError(f"Cannot import {source}: {fault}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{source} is a damaged gzip file. Copy it again.") from None


def looks_importable(path: Path, head: bytes, text: str) -> bool:
    """Whether a file that is no config is for the importers. `text` is `head`, decoded."""
    if signatures.other_format(head):
        return True
    named = path.suffix.lower() in _SUFFIXES
    return named or is_log(text) or bool(find_header(text[: signatures.HEAD_BYTES]))


def _read(file: _Readable, source: str, dimensions: Sequence[str]) -> Inventory:
    head = file.read(signatures.HEAD_BYTES)
    if not head:
        raise Invalid(f"it is empty. {HOW_TO_RECORD}")
    if advice := signatures.other_format(head):
        raise Invalid(f"it is {advice}.")
    if signatures.is_onnx(head):
        return _read_onnx(head + file.read(), dimensions)
    if dimensions:
        raise Invalid("--dim is for ONNX models, and this is not one. Leave it out.")
    start = decode(head)
    if not is_log(start) and find_header(start):
        return read_table(_table_text(head + file.read(_MAX_TABLE_BYTES)), source)
    # A log that went to stdout can begin with any amount of the application's own output.
    inventory = read_log(_text_chunks(head, file))
    if inventory is None:
        raise Invalid(_UNKNOWN)
    return inventory


def _read_onnx(data: bytes, dimensions: Sequence[str]) -> Inventory:
    if find_spec("onnx") is None:
        raise MachineError(
            "An ONNX model needs the onnx package. "
            "Run this through scripts/bench, which installs it, or: python -m pip install onnx"
        )
    from bench.importers.onnx_model import read_model

    return read_model(data, dimensions)


def _table_text(data: bytes) -> str:
    if len(data) > _MAX_TABLE_BYTES:
        raise Invalid(f"it passes the limit of {format_bytes(_MAX_TABLE_BYTES)}. Split it.")
    if encoding_of(data) == "utf-8":
        try:
            data.decode()
        except UnicodeDecodeError:  # Excel's plain "CSV" is in the system's code page.
            data = data.decode("cp1252", errors="replace").encode()
    return decode(data)


def _text_chunks(head: bytes, file: _Readable) -> Iterator[str]:
    characters = codecs.getincrementaldecoder(encoding_of(head))(errors="replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    data = head
    while data:
        yield decoder.decode(data)
        data = file.read(_CHUNK_BYTES)
