"""Opens a file, tells from its content what it is, and hands it to that reader."""

import io
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from bench.config.faults import Invalid
from bench.errors import InputError, MachineError
from bench.files.reading import (
    HEAD_BYTES,
    HOW_TO_UNWRAP,
    Signature,
    decode,
    decode_in_chunks,
    decode_sheet,
    signature_of,
    unzipped,
)
from bench.importers.cudnn_log import HOW_TO_RECORD, read_log
from bench.importers.inventory import Inventory
from bench.importers.log_records import is_log
from bench.importers.shape_table import is_shape_table, read_table
from bench.importers.table_columns import NEEDED
from bench.invocation import pip_install
from bench.text import printable
from bench.units import format_bytes

_MAX_TABLE_BYTES = 16 << 20
_SUFFIXES = (".onnx", ".csv", ".tsv", ".log")
_UNKNOWN = f"it is not an ONNX model, a cuDNN API log or a CSV of shapes. {NEEDED}\n{HOW_TO_RECORD}"
_NOT_IMPORTABLE = HOW_TO_UNWRAP | {
    Signature.ZIP: "a zip archive. Save a workbook as CSV, or export a checkpoint to ONNX.",
    Signature.PICKLE: "a pickle, such as a PyTorch checkpoint. Export the model to ONNX.",
    Signature.HDF5: "an HDF5 file, such as a Keras model. Export the model to ONNX.",
    Signature.TENSORRT: "a TensorRT engine. Give the ONNX model that it was built from.",
}


def read_inventory(path: Path, dimensions: Sequence[str] = ()) -> Inventory:
    """Reads the layers of a model, a log or a CSV. It reads once, so the file may be a pipe.

    `dimensions` holds the values of `--dim`.
    """
    try:
        with path.open("rb") as file:
            return inventory_of(file, path, dimensions)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(str(path))}: {error.strerror}. "
            f"Give an ONNX model, a cuDNN API log or a CSV of shapes.\n{HOW_TO_RECORD}"
        ) from None


def inventory_of(file: io.BufferedReader, path: Path, dimensions: Sequence[str]) -> Inventory:
    """Reads the layers of a file that is already open, at its start."""
    source = printable(str(path))
    try:
        with unzipped(file, path) as content:
            return _read(content, source, dimensions)
    except Invalid as fault:
        raise InputError(f"Cannot import {source}: {fault}") from None


def looks_importable(path: Path, head: bytes, text: str) -> bool:
    """Tells whether a file that is no config is for the importers. `text` is `head`, decoded."""
    if signature_of(head) in _NOT_IMPORTABLE:
        return True
    named = path.suffix.lower() in _SUFFIXES
    return named or is_log(text) or is_shape_table(text[:HEAD_BYTES])


def _read(file: io.BufferedIOBase, source: str, dimensions: Sequence[str]) -> Inventory:
    head = file.read(HEAD_BYTES)
    if not head:
        raise Invalid(f"it is empty. {HOW_TO_RECORD}")
    signature = signature_of(head)
    if signature in _NOT_IMPORTABLE:
        raise Invalid(f"it is {_NOT_IMPORTABLE[signature]}")
    if signature is Signature.ONNX:
        return _read_onnx(head + file.read(), dimensions)
    if dimensions:
        raise Invalid("--dim is for ONNX models, and this is not one. Leave it out.")
    start = decode(head)
    if not is_log(start) and is_shape_table(start):
        data = head + file.read(_MAX_TABLE_BYTES)
        if len(data) > _MAX_TABLE_BYTES:
            raise Invalid(f"it passes the limit of {format_bytes(_MAX_TABLE_BYTES)}. Split it.")
        return read_table(decode_sheet(data), source)
    # A log that went to stdout can begin with any amount of the application's own output.
    inventory = read_log(decode_in_chunks(head, file))
    if inventory is None:
        raise Invalid(_UNKNOWN)
    return inventory


def _read_onnx(data: bytes, dimensions: Sequence[str]) -> Inventory:
    if find_spec("onnx") is None:
        raise MachineError(
            "An ONNX model needs the onnx package. "
            f"Run this through scripts/bench, which installs it, or: {pip_install('onnx')}"
        )
    from bench.importers.onnx_model import read_model

    return read_model(data, dimensions)
