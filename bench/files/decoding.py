"""Decodes the text of a file that someone else saved."""

import codecs
import io
from collections.abc import Iterable, Iterator

UNDECODABLE = "\N{REPLACEMENT CHARACTER}"

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes | bytearray) -> str:
    """Returns a file's text with Unix line ends, whichever Unicode encoding it was saved in.

    Bad bytes become `UNDECODABLE`, so that a reader can allow them in comments.
    """
    return _tidied(data.decode(_encoding_of(data), errors="replace"))


def decode_sheet(data: bytes | bytearray) -> str:
    """Decodes a CSV file, or its start, which Excel may have saved in the Windows code page."""
    if _encoding_of(data) != "utf-8" or data.startswith(codecs.BOM_UTF8):
        return decode(data)
    try:
        text, _ = codecs.utf_8_decode(data, "strict", False)  # The start may end inside a letter.
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return _tidied(text)


def decode_in_chunks(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yields the text of a file of any size in pieces."""
    decoder = None
    for chunk in chunks:
        if decoder is None:
            characters = codecs.getincrementaldecoder(_encoding_of(chunk))(errors="replace")
            decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        yield decoder.decode(chunk)


def as_utf8(data: bytes | bytearray) -> bytes | bytearray:
    """Returns text as JSON parsers want it: UTF-8 with no byte-order mark. That is not copied."""
    if _encoding_of(data) == "utf-8" and not data.startswith(codecs.BOM_UTF8):
        return data
    return decode(data).encode()


def _tidied(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(data: bytes | bytearray) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"
