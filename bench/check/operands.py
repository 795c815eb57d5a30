"""The seeded input and filter of a convolution, and their bytes on the device."""

from dataclasses import dataclass
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.check.quantised import LEAST, MOST, quantisation
from bench.model.axes import Layout
from bench.model.geometry import Geometry
from bench.model.precision import DataType

Floats = NDArray[np.float32]

_X_SEED, _W_SEED, _BIAS_SEED = 1, 2, 4
_BIAS_RMS, _INT8_BIAS_RMS = 0.5, 32  # about half that of an output
_CHUNK_ELEMENTS = 1 << 16  # temporaries stay in cache
_UNSCALED_RMS = sqrt(13 / 12)  # of magnitudes uniform in [0.5, 1.5]


@dataclass(frozen=True, eq=False)
class Operands:
    """x and w in logical order (N or K, C, spatial), holding only values that storage can."""

    x: Floats
    w: Floats


def make_operands(geometry: Geometry, storage: DataType) -> Operands:
    """The same numbers in every process, scaled so that an output clear of padding has RMS 1.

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
    """A value for each filter. int8's are sixteenths, which float adds to a scaled sum exactly."""
    if storage is not DataType.INT8:
        return _random((geometry.filters,), _BIAS_RMS, storage, _BIAS_SEED)
    sixteenths = _random((geometry.filters,), 16 * _INT8_BIAS_RMS, DataType.FP32, _BIAS_SEED)
    return np.asarray(np.rint(sixteenths) / 16, np.float32)


def output_scale(geometry: Geometry, storage: DataType) -> float:
    """cuDNN's alpha: what each sum is multiplied by."""
    return quantisation(geometry).scale if storage is DataType.INT8 else 1.0


def encode(values: Floats, storage: DataType, layout: Layout) -> NDArray[Any]:
    """A contiguous array whose memory is what the device holds. It may share that of `values`."""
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
    """Device bytes as an array of the logical `shape`. It may be a strided view of `raw`."""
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
    """The nearest values that `storage` holds, ties to even."""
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
