"""Provides tables of integer columns, so that a million events are a few arrays, not objects.

Moments are always int64. Any other column may be narrower, where `narrowed` found that it fits.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NONE = -1  # not recorded, or no such row
PART_ROWS = 1 << 16
_SPARSE_SHARE = 0.25
_CODES = ("name", "kind", "direction", "pageable")  # These columns have few distinct values.

K = TypeVar("K")
T = TypeVar("T", bound="Columns")


@dataclass(frozen=True, eq=False)
class Columns:
    """A table whose subclasses declare one field for each column. Its arrays may be read-only."""

    DEFAULTS: ClassVar[Mapping[str, int]] = {}

    @classmethod
    def of(cls: type[T], **columns: ArrayLike) -> T:
        """Makes a table from arrays or lists. A single number or a default fills its column."""
        arrays = {
            name: _integers(name, values) for name, values in {**cls.DEFAULTS, **columns}.items()
        }
        shape = np.broadcast_shapes((1,), *(array.shape for array in arrays.values()))
        return cls(**{name: np.broadcast_to(array, shape) for name, array in arrays.items()})

    @classmethod
    def column_names(cls) -> list[str]:
        """Returns the names of the columns, in the order of their declaration."""
        return [field.name for field in fields(cls)]

    @classmethod
    def joined(cls: type[T], parts: Sequence[T]) -> T:
        """Returns one table with the rows of all the parts, in order."""
        parts = [part for part in parts if len(part)]
        if len(parts) == 1:
            return parts[0]
        names = cls.column_names()
        return cls(
            **{name: concatenated([getattr(part, name) for part in parts]) for name in names}
        )

    def take(self: T, rows: Ints | Mask) -> T:
        """Returns a table of the given rows."""
        return type(self)(**{name: getattr(self, name)[rows] for name in self.column_names()})

    def __len__(self) -> int:
        return len(getattr(self, self.column_names()[0]))


def _integers(name: str, values: ArrayLike) -> Ints:
    """Returns a column as an array: wide for times, and otherwise as narrow as its values allow."""
    if name.endswith("_ns"):
        return np.asarray(values, np.int64)
    is_signed = isinstance(values, np.ndarray) and values.dtype.kind == "i"
    array = np.atleast_1d(cast(Ints, values) if is_signed else np.asarray(values, np.int64))
    return narrowed(array, np.int16 if name in _CODES else np.int32)


def narrowed(values: Ints, narrow: type[np.signedinteger[Any]] = np.int32) -> Ints:
    """Returns a column in a narrower type, if any two of its values can be added in that type."""
    if not len(values):
        return values
    if values.strides == (0,):
        return np.broadcast_to(narrowed(np.array([values[0]]), narrow), len(values))
    bound = np.iinfo(narrow).max // 2
    fits = values.min() >= -bound and values.max() <= bound
    return cast(Ints, values.astype(narrow, copy=False)) if fits else values


def concatenated(arrays: Sequence[Ints]) -> Ints:
    """Joins arrays. A column that is one number throughout goes on taking no memory."""
    arrays = [array for array in arrays if len(array)]
    if arrays and all(_is_constant(array) and array[0] == arrays[0][0] for array in arrays):
        return np.broadcast_to(arrays[0][0], sum(map(len, arrays)))
    return np.concatenate(arrays) if arrays else np.empty(0, np.int64)


def _is_constant(array: Ints) -> bool:
    if array.strides == (0,):
        return True
    return bool(array[0] == array[-1]) and bool((array == array[0]).all())


class SparseColumns(Mapping[K, Ints]):
    """Columns by key. One that is mostly zero is kept as its other rows, and rebuilt when read."""

    def __init__(self, columns: Iterable[tuple[K, Ints]] = ()) -> None:
        self._kept: dict[K, tuple[int, Ints | None, Ints]] = {}
        for key, column in columns:
            self[key] = column

    def __setitem__(self, key: K, column: Ints) -> None:
        if np.count_nonzero(column) > _SPARSE_SHARE * len(column):
            self._kept[key] = (len(column), None, column)
        else:
            rows = rows_where(column != 0)
            self._kept[key] = (len(column), narrowed(rows), column[rows])

    def __getitem__(self, key: K) -> Ints:
        length, rows, values = self._kept[key]
        if rows is None:
            return values
        column = np.zeros(length, values.dtype)
        column[rows] = values
        return column

    def __contains__(self, key: object) -> bool:
        return key in self._kept

    def __iter__(self) -> Iterator[K]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)


def rows_where(mask: Mask) -> Ints:
    """Returns the positions at which a mask is true."""
    return np.flatnonzero(mask).astype(np.int64, copy=False)


def at(values: Ints, rows: Ints) -> Ints:
    """Returns `values[rows]`, at no cost for a column that is one number throughout."""
    if len(values) and values.strides == (0,):
        return np.broadcast_to(values[0], len(rows))
    return values[rows]


def pick(values: NDArray[Any], rows: Ints, missing: int = NONE) -> NDArray[Any]:
    """Returns `values[rows]`, with `missing` where a row is NONE."""
    if not len(values):
        return np.full(len(rows), missing, values.dtype)
    picked = values[rows]
    picked[rows == NONE] = missing
    return picked


def groups(*keys: Ints) -> Iterator[tuple[tuple[int, ...], Ints]]:
    """Yields each combination of keys that occurs, with its rows in their original order."""
    if not len(keys[0]):
        return
    if all(map(_is_constant, keys)):
        parts = [narrowed(np.arange(len(keys[0])))]
    else:
        order = np.lexsort(keys[::-1])
        changes = np.logical_or.reduce([np.diff(key[order]) != 0 for key in keys])
        parts = np.split(order, np.flatnonzero(changes) + 1)
    for rows in parts:
        yield tuple(int(key[rows[0]]) for key in keys), rows


def distinct_values(column: Ints) -> list[int]:
    """Returns the values that occur in a column, in order."""
    found = column[:1] if len(column) and _is_constant(column) else np.unique(column)
    return [int(value) for value in found]


def in_parts(rows: Ints) -> Iterator[Ints]:
    """Yields rows a part at a time, so that the arrays that are made for each part stay small."""
    for first in range(0, len(rows), PART_ROWS):
        yield rows[first : first + PART_ROWS]


def sums(codes: Ints, values: Ints, size: int) -> Ints:
    """Returns the exact total of the values for each code. `bincount` would add them as floats."""
    totals = np.zeros(size, np.int64)
    for first in range(0, len(codes), PART_ROWS):
        part = slice(first, first + PART_ROWS)
        np.add.at(totals, codes[part], values[part].astype(np.int64))
    return totals


def median(values: Ints) -> int:
    """Returns the upper middle value, or 0 if there are no values."""
    middle = len(values) // 2
    return int(np.partition(values, middle)[middle]) if len(values) else 0
