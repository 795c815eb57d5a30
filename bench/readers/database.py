"""Opens a profiler's SQLite file read-only, and reads it as integer columns."""

import os
import re
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import InputError
from bench.files.memory import require_memory
from bench.model.columns import NONE, Ints, concatenated, narrowed
from bench.trace.builder import TimelineBuilder
from bench.trace.linked import distinct_codes

MAX_BYTES = 8 << 30

_SHORTER = "Record a shorter stretch, with nsys profile --delay and --duration."
_MEMORY_PER_ROW = 200  # This is the peak of reading and explaining, in bytes.
_TIMED_TABLE = re.compile(r"CUPTI_ACTIVITY_KIND_\w+|NVTX_EVENTS|OSRT_API|CUDNN_EVENTS", re.ASCII)
_THREADS = 4
_SAMPLE_ROWS = 200
_CHUNK_ROWS = 25_000
_DENSE_IDS = 1 << 22
_HEADER_BYTES = 100


class Database:
    """An open SQLite trace. Any table or column may be absent, as profiler versions differ."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables = {name for (name,) in listed}

    def column(self, table: str, *choices: str) -> str:
        """Returns the first of these columns that the table has, or else `NULL`."""
        present = {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}
        return next((name for name in choices if name in present), "NULL")

    def row_count(self, table: str) -> int:
        """Returns the number of rows in a table that exists."""
        return int(_one(self._connection, ["count(*)"], table)[0])

    def rows(self, table: str, columns: str, where: str = "1", limit: int = -1) -> list[Any]:
        """Returns rows as Python objects, which suits only small tables and text."""
        if table not in self.tables:
            return []
        query = f"SELECT {columns} FROM {table} WHERE {where} ORDER BY rowid LIMIT {limit}"
        return self._connection.execute(query).fetchall()

    def integers(self, table: str, where: str = "1", **expressions: str) -> dict[str, Ints]:
        """Reads a column for each SQL expression, in the rows' order, with NONE for NULL."""

        def read(bounds: tuple[int, int]) -> dict[str, Ints]:
            with closing(_connect(self._path)) as connection:
                return _read_chunk(connection, table, where, bounds, expressions)

        with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as pool:
            chunks = [_kept(chunk) for chunk in pool.map(read, self._chunks(table))]
        return {name: concatenated([chunk.pop(name) for chunk in chunks]) for name in expressions}

    def spans(self, table: str, where: str = "1", **expressions: str) -> dict[str, Ints]:
        """Reads columns as `integers` does, and adds `start_ns` and `end_ns`.

        It fetches durations, which have fewer digits to parse than ends.
        """
        columns = self.integers(table, where, start_ns="start", end_ns="end - start", **expressions)
        start_ns = columns["start_ns"].astype(np.int64, copy=False)
        return columns | {"start_ns": start_ns, "end_ns": start_ns + columns["end_ns"]}

    def _chunks(self, table: str) -> Iterator[tuple[int, int]]:
        """Yields ranges of row ids that cover the table. The ids need not be dense."""
        if table not in self.tables:
            return
        first, last = (
            _one(self._connection, [f"{end}(rowid)"], table)[0] for end in ("min", "max")
        )
        while first is not None:
            until = min(last, first + _CHUNK_ROWS - 1)
            yield first, until
            (first,) = _one(self._connection, ["min(rowid)"], f"{table} WHERE rowid > {until}")
            if first is not None and first <= until:  # Otherwise this would go round for ever.
                raise sqlite3.DatabaseError(f"the rows of {table} are out of order")


def _kept(chunk: dict[str, Ints]) -> dict[str, Ints]:
    """Copies a chunk, as narrow as it can be, into this thread's memory.

    The allocator would keep a reading thread's memory for that thread, long after it has ended.
    """
    return {
        name: narrowed(values if values.strides == (0,) else values.copy())
        for name, values in chunk.items()
    }


def _read_chunk(
    connection: sqlite3.Connection,
    table: str,
    where: str,
    bounds: tuple[int, int],
    expressions: dict[str, str],
) -> dict[str, Ints]:
    """Reads a range of rows, by having SQLite join each column into a string for NumPy to parse.

    That makes no Python object of any value, and lets threads share the work. The first rows show
    which columns are constant, as the process often is, and which need no conversion. Where that
    guess fails for a later row, the chunk is read again with no guess.
    """
    first, last = bounds
    rows = f"{table} NOT INDEXED WHERE rowid BETWEEN {first} AND {last} AND ({where})"
    safe = {name: f"ifnull(CAST({each} AS INTEGER), {NONE})" for name, each in expressions.items()}
    query = f"SELECT {', '.join(safe.values())} FROM {rows} LIMIT {_SAMPLE_ROWS}"
    sample = np.array(connection.execute(query).fetchall(), np.int64).reshape(-1, len(safe))
    columns = dict(zip(safe, sample.T, strict=True))
    if len(sample) < _SAMPLE_ROWS:
        return columns
    guess = {name: int(each[0]) for name, each in columns.items() if (each == each[0]).all()}
    quick = {name: safe[name] if NONE in columns[name] else expressions[name] for name in safe}

    count, found = _joined_columns(connection, rows, quick, guess)
    lost_rows = count <= last - first and [count] != _one(connection, ["count(*)"], rows)
    if lost_rows or any(len(values) != count for values in found.values()):
        _, found = _joined_columns(connection, rows, safe, {})
    return found


def _joined_columns(
    connection: sqlite3.Connection, rows: str, values: dict[str, str], constant: dict[str, int]
) -> tuple[int, dict[str, Ints]]:
    """Reads and counts the rows that hold the constants. A column with a non-integer is short."""
    varying = [name for name in values if name not in constant]
    joins = ["count(*)", *(f"CAST(group_concat({values[name]}) AS BLOB)" for name in varying)]
    checks = "".join(f" AND ({values[name]}) = {value}" for name, value in constant.items())
    count, *texts = _one(connection, joins, rows + checks)
    columns = {name: np.broadcast_to(np.int64(value), count) for name, value in constant.items()}
    return count, columns | dict(zip(varying, map(_parsed, texts), strict=True))


def _parsed(text: bytes | None) -> Ints:
    """Returns the integers in a list such as `1,-2`, or none if it holds anything else."""
    digits = (text or b"").replace(b",-", b",").removeprefix(b"-")
    if not text or digits.translate(None, b"0123456789,") or b",," in b"," + digits + b",":
        return np.empty(0, np.int64)
    return np.fromstring(text, np.int64, sep=",")


def _one(connection: sqlite3.Connection, aggregates: list[str], rows: str) -> list[Any]:
    return list(connection.execute(f"SELECT {', '.join(aggregates)} FROM {rows}").fetchone())


class Strings:
    """A table of strings by id, which turns a column of ids into a `name` column."""

    def __init__(self, rows: list[tuple[int, object]], builder: TimelineBuilder) -> None:
        self._texts = {key: str(text) for key, text in rows if text is not None}
        self._builder = builder

    def text(self, key: int) -> str:
        """Returns the string with this id."""
        return self._texts.get(key, "unnamed")

    def names(self, ids: Ints) -> Ints:
        """Returns the builder's name code for each id."""
        if len(ids) and ids.min() >= 0 and ids.max() < _DENSE_IDS:
            codes = distinct_codes(ids)
            lookup = np.zeros(codes[-1] + 1, np.int64)
            lookup[codes] = self._builder.names(map(self.text, codes))
            return narrowed(lookup)[ids]
        distinct, positions = np.unique(ids, return_inverse=True)
        return self._builder.names(map(self.text, distinct.tolist()))[positions]


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    """Opens a SQLite trace. Any fault of the file, whenever it shows, becomes an InputError."""
    _check_size(path)
    try:
        with closing(_connect(path)) as connection:
            database = Database(path, connection)
            require_memory(str(path), _MEMORY_PER_ROW * _timed_rows(database), _SHORTER)
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema.
        raise InputError(
            f"{path} is a damaged or incomplete SQLite file ({error}). Export it again."
        ) from None


def _timed_rows(database: Database) -> int:
    tables = filter(_TIMED_TABLE.fullmatch, database.tables)
    return sum(map(database.row_count, tables))


def _connect(path: Path) -> sqlite3.Connection:
    """Opens the file as immutable, so that SQLite writes no journal and takes no lock beside it."""
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _check_size(path: Path) -> None:
    size_bytes = path.stat().st_size
    if size_bytes > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES >> 30} GiB for a SQLite trace. " + _SHORTER
        )
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    page_bytes = int.from_bytes(header[16:18], "big")
    declared_bytes = (65536 if page_bytes == 1 else page_bytes) * int.from_bytes(
        header[28:32], "big"
    )
    size_is_current = header[24:28] == header[92:96]
    if size_bytes < _HEADER_BYTES or (size_is_current and size_bytes < declared_bytes):
        raise InputError(
            f"{path} is a truncated SQLite file: it ends after {size_bytes:,} bytes. "
            "Copy or export it again."
        )
