"""Decodes a trace in Chrome's JSON, which PyTorch, TensorFlow, JAX and ONNX Runtime all write."""

import re
from decimal import Decimal
from typing import Any

import msgspec

from bench.errors import InputError
from bench.files.decoding import as_utf8

LATEST_US = 2**62 // 1000  # A later time would overflow when it is added up as nanoseconds.


def decode_trace(content: bytes | bytearray, name: str, layout: Any) -> Any:
    """Returns the trace as the type `layout`, which picks the fields that the caller needs."""
    decoder = msgspec.json.Decoder(layout)
    content = as_utf8(content)
    try:
        try:
            return decoder.decode(content)
        except (UnicodeError, msgspec.DecodeError) as error:
            if isinstance(error, msgspec.ValidationError) or "truncated" in str(error):
                raise
            return decoder.decode(_repaired(content))
    except msgspec.ValidationError as error:
        raise InputError(
            f"{name} is JSON, but not a PyTorch profiler trace or another trace in Chrome's "
            f"format ({error}). Save one with export_chrome_trace."
        ) from None
    except (msgspec.DecodeError, RecursionError) as error:
        state = "truncated" if "truncated" in str(error) else f"damaged ({error})"
        raise InputError(f"The JSON in {name} is {state}. Copy or export it again.") from None


def _repaired(content: bytes | bytearray) -> str:
    """Undoes what a writer that escapes nothing leaves: raw bytes in names, and inf as a rate."""
    text = re.sub(r"[\x00-\x1f]", " ", content.decode(errors="replace"))
    return re.sub(r'(?<=":) *-?(?i:inf|infinity|nan|n/a)(?= *[,}])', "null", text)


class Event(msgspec.Struct, gc=False):
    """The fields that every writer gives an event. Each reader adds the `args` that it knows."""

    ph: str | None = None
    cat: str | None = None
    name: str | int | None = ""
    pid: int | float | str | None = None
    tid: int | float | str | None = None
    # Microseconds since 1970 with three decimals do not fit a float.
    ts: int | Decimal | None = None
    dur: int | Decimal | None = None
