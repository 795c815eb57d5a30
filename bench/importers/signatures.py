"""What a file's first bytes say about it. The set-up scripts ask too, so this needs no package."""

HEAD_BYTES = 1 << 16

_IR_VERSION_TAG = b"\x08"  # field 1 of a model, which protobuf writers put first
_EXPORT = "Export the model to ONNX"
_OTHER_FORMATS = (
    (b"PK\x03\x04", "a zip archive. Save a workbook as CSV, or export a checkpoint to ONNX"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook. Save the sheet as CSV"),
    (b"\x80\x02", f"a pickle, such as a PyTorch checkpoint. {_EXPORT}"),
    (b"\x89HDF", f"an HDF5 file, such as a Keras model. {_EXPORT}"),
    (b"ftrt", "a TensorRT engine. Give the ONNX model that it was built from"),
    (b"version https://git-lfs", "only a Git LFS pointer. Fetch the file with: git lfs pull"),
)


def is_onnx(head: bytes) -> bool:
    """Whether it starts as a model does."""
    return head.startswith(_IR_VERSION_TAG)


def is_gzip(head: bytes) -> bool:
    """Whether it is compressed."""
    return head.startswith(b"\x1f\x8b")


def other_format(head: bytes) -> str | None:
    """What it is and what to do, for a format that people try and that cannot be imported."""
    return next((advice for start, advice in _OTHER_FORMATS if head.startswith(start)), None)
