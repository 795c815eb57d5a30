"""Makes a convolution's seeded operands, and converts them to and from the device's bytes."""

from dataclasses import dataclass, field
from math import floor, log2, prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.model.axes import Layout
from bench.model.operation import Operation, TensorName
from bench.model.precision import DataType

LEAST, MOST = -128, 127

# A typical output is half this to this. Most then need rounding, and some saturate on each side.
_OUTPUT_RMS = 90
# Sums then stay far below 2^24, so a kernel that sums or scales them in float loses nothing.
_MAX_SHIFT = 14

Floats = NDArray[np.float32]

_SEEDS = {TensorName.X: 1, TensorName.W: 2, TensorName.Y: 5}
_BIAS_SEED = 4
_BIAS_RMS, _INT8_BIAS_RMS = 0.5, 32  # about half that of an output
_CHUNK_ELEMENTS = 1 << 16  # temporaries stay in cache
_UNSCALED_RMS = sqrt(13 / 12)  # of magnitudes uniform in [0.5, 1.5]


@dataclass(frozen=True)
class Quantisation:
    """The size and scaling of int8 operands, chosen so that every step is exact.

    They are whole numbers, never 0, of at most `largest`. The result is their sum times `scale`.
    """

    largest: int
    scale: float  # a power of two


def quantisation(operation: Operation) -> Quantisation:
    """Chooses int8 operands that use the whole range, unless a long sum would grow too large."""
    largest = MOST
    while largest > 1 and _shift(operation, largest) > _MAX_SHIFT:
        largest //= 2
    return Quantisation(largest, 2.0 ** -_shift(operation, largest))


def _shift(operation: Operation, largest: int) -> int:
    mean_square = (largest + 1) * (2 * largest + 1) / 6
    return floor(log2(mean_square * sqrt(operation.terms) / _OUTPUT_RMS)) + 1


def _no_values() -> Floats:
    return np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Operands:
    """The two tensors that an operation reads, holding only values that the storage type can.

    The one that it writes is empty. Axes are in logical order: N or K, C, then the spatial ones.
    """

    x: Floats = field(default_factory=_no_values)
    w: Floats = field(default_factory=_no_values)
    y: Floats = field(default_factory=_no_values)

    def __getitem__(self, name: TensorName) -> Floats:
        values: Floats = getattr(self, name.value)
        return values


def make_operands(operation: Operation, storage: DataType) -> Operands:
    """Makes the operands, the same in every process, so that a sum of all its terms has RMS 1.

    The two share the scaling equally, which keeps both, and their Winograd and Fourier
    transforms, far from either end of fp16's range. At int8 they are whole numbers instead.
    """

    def make(name: TensorName) -> Floats:
        shape, seed = operation.shape(name), _SEEDS[name]
        if storage is DataType.INT8:
            return _random_whole(shape, quantisation(operation).largest, seed)
        return _random(shape, operation.terms**-0.25, storage, seed)

    return Operands(**{name.value: make(name) for name in operation.operands})


def make_bias(operation: Operation, storage: DataType) -> Floats:
    """Makes one bias for each channel of the result.

    At int8 they are sixteenths, which a float adds to a scaled sum exactly.
    """
    shape = (operation.result_shape[1],)
    if storage is not DataType.INT8:
        return _random(shape, _BIAS_RMS, storage, _BIAS_SEED)
    sixteenths = _random(shape, 16 * _INT8_BIAS_RMS, DataType.FP32, _BIAS_SEED)
    return np.asarray(np.rint(sixteenths) / 16, np.float32)


def output_scale(operation: Operation, storage: DataType) -> float:
    """Returns cuDNN's alpha, the factor by which each sum is multiplied."""
    return quantisation(operation).scale if storage is DataType.INT8 else 1.0


def encode(values: Floats, storage: DataType, layout: Layout) -> NDArray[Any]:
    """Returns a contiguous array of the device's bytes. It may share memory with `values`."""
    if layout is Layout.NHWC:
        values = np.moveaxis(values, 1, -1)
    if storage is DataType.INT8:
        return np.ascontiguousarray(np.clip(np.rint(values), LEAST, MOST), dtype=np.int8)
    if storage is DataType.FP16:
        return np.ascontiguousarray(values, dtype=np.float16)
    floats = np.ascontiguousarray(values, dtype=np.float32)
    if storage is DataType.FP32:
        return floats
    flat = floats.reshape(-1)
    halves = np.empty(flat.size, np.uint16)
    for start in range(0, flat.size, _CHUNK_ELEMENTS):
        chunk = slice(start, start + _CHUNK_ELEMENTS)
        halves[chunk] = _to_bf16(flat[chunk])
    return halves.reshape(floats.shape)


def decode(
    raw: NDArray[np.uint8], shape: tuple[int, ...], storage: DataType, layout: Layout
) -> Floats:
    """Reads device bytes as an array of the logical `shape`. It may be a strided view of `raw`."""
    values: Floats
    if storage is DataType.BF16:
        bits = raw.view(np.uint16).astype(np.uint32)
        bits <<= 16
        values = bits.view(np.float32)
    elif storage is DataType.INT8:
        values = raw.view(np.int8).astype(np.float32)
    else:
        stored = raw.view(np.float16 if storage is DataType.FP16 else np.float32)
        with np.errstate(invalid="ignore"):  # poison may be a signalling NaN
            values = stored.astype(np.float32, copy=False)
    if layout is Layout.NHWC:
        return np.moveaxis(values.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
    return values.reshape(shape)


def round_to(values: Floats, storage: DataType) -> Floats:
    """Rounds to the nearest values that `storage` holds, with ties going to even."""
    raw = encode(values, storage, Layout.NCHW).reshape(-1).view(np.uint8)
    return decode(raw, values.shape, storage, Layout.NCHW)


def _random(shape: tuple[int, ...], rms: float, storage: DataType, seed: int) -> Floats:
    generator = np.random.default_rng(seed)
    values = np.empty(prod(shape), np.float32)
    for start in range(0, values.size, _CHUNK_ELEMENTS):
        chunk = values[start : start + _CHUNK_ELEMENTS]
        generator.random(dtype=np.float32, out=chunk)
        chunk -= np.float32(0.5)
        # No value is near zero, so none is subnormal and every misplaced product shows.
        chunk += np.copysign(np.float32(0.25), chunk)
        chunk *= np.float32(2 * rms / _UNSCALED_RMS)
        chunk[:] = round_to(chunk, storage)
    return values.reshape(shape)


def _random_whole(shape: tuple[int, ...], largest: int, seed: int) -> Floats:
    values = np.random.default_rng(seed).integers(-largest, largest, shape, np.int8)
    values += values >= 0
    return values.astype(np.float32)


def _to_bf16(values: Floats) -> NDArray[np.uint32]:
    bits = values.view(np.uint32)
    rounded = (bits + np.uint32(0x7FFF) + ((bits >> 16) & 1)) >> 16
    # Rounding a NaN's payload could carry into infinity or zero.
    return np.where(np.isnan(values), np.uint32(0x7FC0), rounded)
