"""Hands a file of layers to the reader of its kind."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from bench.config.faults import Invalid
from bench.errors import InputError, MachineError
from bench.files.decoding import decode_in_chunks, decode_sheet
from bench.files.kinds import FileKind, wrong_kind
from bench.files.limits import JSON_TRACE, LAYER_JSON, LAYER_TEXT, MODEL
from bench.files.opening import OpenFile, opened
from bench.files.shape_columns import NEEDED
from bench.importers.cudnn_log import HOW_TO_RECORD, read_log
from bench.importers.darknet import read_cfg
from bench.importers.inventory import Inventory
from bench.importers.shape_table import read_table
from bench.importers.torch_error import read_error_text
from bench.importers.torch_trace import read_torch_trace
from bench.importers.trtexec_layers import read_layer_info
from bench.invocation import pip_install
from bench.text import printable

_OTHERS = "a PyTorch trace or error text, a Darknet cfg or trtexec's list of layers"
_UNKNOWN = (
    f"it is not an ONNX model, a cuDNN API log or a CSV of shapes, nor {_OTHERS}.\n"
    f"{NEEDED}\n{HOW_TO_RECORD}"
)


def read_inventory(path: Path, dimensions: Sequence[str] = ()) -> Inventory:
    """Reads the layers of any file that `import` knows. It reads once, so that may be a pipe.

    `dimensions` holds the values of `--dim`.
    """
    try:
        with opened(path) as file:
            return inventory_of(file, dimensions)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(str(path))}: {error.strerror}. Give an ONNX model, a cuDNN "
            f"API log, a CSV of shapes, {_OTHERS}.\n{HOW_TO_RECORD}"
        ) from None


def inventory_of(file: OpenFile, dimensions: Sequence[str]) -> Inventory:
    """Reads the layers of a file that is already open."""
    try:
        if not file.head:
            raise Invalid(f"it is empty. {HOW_TO_RECORD}")
        if file.kind is FileKind.ONNX:
            return _read_onnx(file, dimensions)
        if file.kind and file.kind not in _READERS:
            raise wrong_kind(file.path, file.kind, "a network to import")
        if dimensions:
            raise Invalid("--dim is for ONNX models, and this is not one. Leave it out.")
        # A log that went to stdout can begin with much of the application's own output.
        return _READERS[file.kind or FileKind.CUDNN_LOG](file)
    except Invalid as fault:
        raise InputError(f"Cannot import {file.name}: {fault}") from None


def _read_onnx(file: OpenFile, dimensions: Sequence[str]) -> Inventory:
    if find_spec("onnx") is None:
        raise MachineError(
            "An ONNX model needs the onnx package. "
            f"Run this through scripts/bench, which installs it, or: {pip_install('onnx')}"
        )
    from bench.importers.onnx_models.layers import read_model

    return read_model(bytes(file.whole(MODEL)), dimensions)


def _read_log(file: OpenFile) -> Inventory:
    inventory = read_log(decode_in_chunks(file.chunks()))
    if inventory is None:
        raise Invalid(_UNKNOWN)
    return inventory


def _read_trace(file: OpenFile) -> Inventory:
    return read_torch_trace(file.whole(JSON_TRACE), file.path)


def _text(file: OpenFile) -> str:
    return decode_sheet(file.whole(LAYER_TEXT))


_READERS: dict[FileKind, Callable[[OpenFile], Inventory]] = {
    FileKind.CUDNN_LOG: _read_log,
    FileKind.SHAPE_TABLE: lambda file: read_table(_text(file), file.name),
    FileKind.TORCH_ERROR: lambda file: read_error_text(_text(file)),
    FileKind.DARKNET: lambda file: read_cfg(_text(file)),
    FileKind.TRTEXEC_LAYERS: lambda file: read_layer_info(file.whole(LAYER_JSON)),
    FileKind.TORCH_TRACE: _read_trace,
    FileKind.CHROME_TRACE: _read_trace,
}
