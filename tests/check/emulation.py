"""Convolution algorithms on the CPU, rounding wherever a GPU kernel plausibly would."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft as scipy_fft

from bench.check.operands import round_to
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS, DataType, MathType, Precision

CONVERTING = Precision(DataType.FP32, DataType.FP32, MathType.TENSOR_OP_ALLOW_CONVERSION)
PRECISIONS = [*(each for name, each in PRESETS.items() if name != "int8"), CONVERTING]
# Interpolation points, besides infinity, by output tile and filter size.
WINOGRAD_POINTS = {
    (2, 3): (0, 1, -1),
    (4, 3): (0, 1, -1, 2, -2),
    (9, 5): (0, 1, -1, 2, -2, 1 / 2, -1 / 2, 3, -3, 1 / 3, -1 / 3, 4),
}


def square(channels, size, kernel, filters=8, images=1):
    """A stride-1 2-D layer that keeps its size."""
    shape = (images, channels, size, size)
    return Geometry(shape, filters, (kernel,) * 2, (1, 1), (kernel // 2,) * 2, (1, 1))


@dataclass(frozen=True)
class Arithmetic:
    """Where the hardware has a choice, this takes the less exact one."""

    precision: Precision

    def store(self, values):
        return round_to(np.asarray(values, np.float32), self.precision.storage)

    def matmul(self, left, right):
        left, right = (self._multiplicand(each).astype(np.float64) for each in (left, right))
        tensor_cores = self.precision.math is not MathType.FMA
        half_sums = self.precision.accumulation is DataType.FP16
        step = 4 if tensor_cores and not half_sums else 1
        total = np.float32(0)
        for start in range(0, left.shape[-1], step):
            exact = total + left[..., start : start + step] @ right[..., start : start + step, :]
            total = exact.astype(np.float16 if half_sums else np.float32)
            if step > 1:
                total = np.where(abs(total) > abs(exact), np.nextafter(total, np.float32(0)), total)
        return total.astype(np.float32)

    def _multiplicand(self, values):
        values = np.ascontiguousarray(values, np.float32)
        if self.precision.storage is not DataType.FP32 or self.precision.math is MathType.FMA:
            return values
        if self.precision.math is MathType.TENSOR_OP_ALLOW_CONVERSION:
            return round_to(values, DataType.FP16)
        return (values.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)  # TF32, truncated


def direct(geometry, operands, precision):
    arithmetic = Arithmetic(precision)
    windows = sliding_window_view(_padded(geometry, operands.x), geometry.kernel, axis=(2, 3))
    patches = windows.transpose(0, 1, 4, 5, 2, 3).reshape(geometry.input[0], geometry.fan_in, -1)
    sums = arithmetic.matmul(operands.w.reshape(geometry.filters, -1), patches)
    return arithmetic.store(sums).reshape(geometry.output)


def winograd(geometry, operands, precision, tile, inner=None):
    """Non-fused: both transforms and their product pass through memory, in precision `inner`."""
    arithmetic = Arithmetic(inner or precision)
    kernel = geometry.kernel[0]
    side = tile + kernel - 1
    output_t, filter_t, input_t = _cook_toom(tile, kernel)
    images, filters, height, width = geometry.output

    x = _padded(geometry, operands.x)
    x = np.pad(x, ((0, 0), (0, 0), (0, -height % tile), (0, -width % tile)))
    tiles = sliding_window_view(x, (side, side), axis=(2, 3))[:, :, ::tile, ::tile]
    rows, columns = tiles.shape[2:4]
    v = arithmetic.store(input_t @ tiles @ input_t.T).transpose(4, 5, 1, 0, 2, 3)
    u = arithmetic.store(filter_t @ operands.w @ filter_t.T).transpose(2, 3, 0, 1)
    m = arithmetic.store(arithmetic.matmul(u, v.reshape(*v.shape[:3], -1)))
    m = m.reshape(side, side, filters, images, rows, columns).transpose(3, 2, 4, 5, 0, 1)
    y = (output_t @ m @ output_t.T).transpose(0, 1, 2, 4, 3, 5)
    y = y.reshape(images, filters, rows * tile, columns * tile)[:, :, :height, :width]
    return Arithmetic(precision).store(y)


def fft(geometry, operands, precision):
    """Single-precision transforms, whose spectra are kept in the storage type."""
    arithmetic = Arithmetic(precision)
    x = _padded(geometry, operands.x)
    size = [1 << (length - 1).bit_length() for length in x.shape[2:]]
    spectrum = scipy_fft.rfft2(x, size).transpose(2, 3, 1, 0)
    response = scipy_fft.rfft2(operands.w, size).conj().transpose(2, 3, 0, 1)
    # The complex product, as a real one of twice the size.
    left = np.block([[response.real, -response.imag], [response.imag, response.real]])
    right = np.concatenate([spectrum.real, spectrum.imag], axis=2)
    product = arithmetic.store(arithmetic.matmul(arithmetic.store(left), arithmetic.store(right)))
    real, imaginary = np.split(product, 2, axis=2)
    y = scipy_fft.irfft2((real + 1j * imaginary).transpose(3, 2, 0, 1), size)
    return arithmetic.store(y[:, :, : geometry.output[2], : geometry.output[3]])


def filter_gradient(geometry, operands, precision, parts):
    """Sums each part of the batch and image alone, and adds it to the stored result."""
    arithmetic = Arithmetic(precision)
    windows = sliding_window_view(_padded(geometry, operands.x), geometry.kernel, axis=(2, 3))
    patches = windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, geometry.fan_in)
    gradients = operands.y.swapaxes(0, 1).reshape(geometry.filters, -1)
    total = 0
    for part in np.array_split(np.arange(len(patches)), min(parts, len(patches))):
        total = arithmetic.store(total + arithmetic.matmul(gradients[:, part], patches[part]))
    return total.reshape(geometry.filter)


def winograd_filter_gradient(geometry, operands, precision):
    """The transpose of `winograd` with 4x4 tiles, for an output that is made of whole tiles."""
    arithmetic = Arithmetic(precision)
    output_t, filter_t, input_t = _cook_toom(4, 3)
    x = sliding_window_view(_padded(geometry, operands.x), (6, 6), axis=(2, 3))[:, :, ::4, ::4]
    dy = sliding_window_view(operands.y, (4, 4), axis=(2, 3))[:, :, ::4, ::4]
    v = arithmetic.store(input_t @ x @ input_t.T).transpose(4, 5, 0, 2, 3, 1)
    m = arithmetic.store(output_t.T @ dy @ output_t).transpose(4, 5, 1, 0, 2, 3)
    sums = arithmetic.matmul(m.reshape(*m.shape[:3], -1), v.reshape(6, 6, -1, v.shape[-1]))
    return arithmetic.store(filter_t.T @ arithmetic.store(sums).transpose(2, 3, 0, 1) @ filter_t)


def _padded(geometry, x):
    return np.pad(x, ((0, 0), (0, 0), *((pad, pad) for pad in geometry.pad)))


def _cook_toom(tile, kernel):
    """The output, filter and input transforms of F(tile, kernel)."""
    points = np.array(WINOGRAD_POINTS[tile, kernel], np.float64)

    def evaluation(terms):
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    scales = [np.prod([a - b for b in points if b != a]) for a in points]
    scales = np.array([*scales, 1])[:, None]
    interpolation = np.linalg.inv(evaluation(tile + kernel - 1)).T
    transforms = (evaluation(tile).T, evaluation(kernel) / scales, interpolation * scales)
    return [transform.astype(np.float32) for transform in transforms]
