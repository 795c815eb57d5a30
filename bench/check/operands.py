"""Makes a convolution's seeded operands, and converts them to and from the device's bytes."""

from dataclasses import dataclass
from math import floor, log2, prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.model.axes import Layout
from bench.model.geometry import Geometry
from bench.model.precision import DataType

LEAST, MOST = -128, 127

# A typical output is half this to this. Most then need rounding, and some saturate on each side.
_OUTPUT_RMS = 90
# Sums then stay far below 2^24, so a kernel that sums or scales them in float loses nothing.
_MAX_SHIFT = 14

Floats = NDArray[np.float32]

_X_SEED, _W_SEED, _BIAS_SEED = 1, 2, 4
_BIAS_RMS, _INT8_BIAS_RMS = 0.5, 32  # about half that of an output
_CHUNK_ELEMENTS = 1 << 16  # temporaries stay in cache
_UNSCALED_RMS = sqrt(13 / 12)  # of magnitudes uniform in [0.5, 1.5]


@dataclass(frozen=True)
class Quantisation:
    """The size and scaling of int8 operands, chosen so that every step is exact.

    x and w are whole numbers, never 0, of at most `largest`. y is their sum times `scale`.
    """

    largest: int
    scale: float  # a power of two


def quantisation(geometry: Geometry) -> Quantisation:
    """Chooses int8 operands that use the whole range, unless a long sum would grow too large."""
    largest = MOST
    while largest > 1 and _shift(geometry, largest) > _MAX_SHIFT:
        largest //= 2
    return Quantisation(largest, 2.0 ** -_shift(geometry, largest))


def _shift(geometry: Geometry, largest: int) -> int:
    mean_square = (largest + 1) * (2 * largest + 1) / 6
    return floor(log2(mean_square * sqrt(geometry.fan_in) / _OUTPUT_RMS)) + 1


@dataclass(frozen=True, eq=False)
class Operands:
    """The input and the filter, holding only values that the storage type can.

    Their axes are in logical order: N or K, then C, then the spatial ones.
    """

    x: Floats
    w: Floats


def make_operands(geometry: Geometry, storage: DataType) -> Operands:
    """Makes x and w, the same in every process, so that an output clear of padding has RMS 1.

    x and w share the scaling equally, which keeps both, and their Winograd and Fourier
    transforms, far from either end of fp16's range. At int8 they are whole numbers instead.
    """
    if storage is DataType.INT8:
        largest = quantisation(geometry).largest
        return Operands(
            x=_random_whole(geometry.input, largest, _X_SEED),
            w=_random_whole(geometry.filter, largest, _W_SEED),
        )
    rms = geometry.fan_in**-0.25
    return Operands(
        x=_random(geometry.input, rms, storage, _X_SEED),
        w=_random(geometry.filter, rms, storage, _W_SEED),
    )


def make_bias(geometry: Geometry, storage: DataType) -> Floats:
    """Makes one bias for each filter.

    At int8 they are sixteenths, which a float adds to a scaled sum exactly.
    """
    if storage is not DataType.INT8:
        return _random((geometry.filters,), _BIAS_RMS, storage, _BIAS_SEED)
    sixteenths = _random((geometry.filters,), 16 * _INT8_BIAS_RMS, DataType.FP32, _BIAS_SEED)
    return np.asarray(np.rint(sixteenths) / 16, np.float32)


def output_scale(geometry: Geometry, storage: DataType) -> float:
    """Returns cuDNN's alpha, the factor by which each sum is multiplied."""
    return quantisation(geometry).scale if storage is DataType.INT8 else 1.0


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
