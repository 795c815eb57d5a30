"""Exports a small network, and saves the forms that ONNX Runtime's optimiser and quantiser give it.

The tests use only the files. To make them again, run this in its own folder with torch, onnx and
onnxruntime installed.
"""

import onnxruntime
import torch
from onnxruntime import quantization
from torch import nn
from torch.nn import functional


def unit(channels, filters, kernel, stride=1):
    return nn.Sequential(nn.Conv2d(channels, filters, kernel, stride, kernel // 2), nn.SiLU())


class Network(nn.Module):
    """It has a split block as in YOLOv8, a gate, attention, pooling and a transposed layer."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU())
        self.opening, self.closing = unit(4, 4, 1), unit(6, 4, 1)
        self.inner = nn.Sequential(unit(2, 2, 3), unit(2, 2, 3))
        self.down = unit(4, 8, 3, 2)
        self.gate, self.linear = nn.Conv2d(8, 8, 1), nn.Linear(8, 8)
        self.depthwise = nn.Conv2d(8, 8, 3, 1, 1, groups=8)
        self.up = nn.ConvTranspose2d(8, 2, 3, 2, 1, output_padding=1)
        self.head, self.line = unit(14, 4, 1), nn.Conv1d(4, 4, 5, padding=2)

    def forward(self, x):
        kept, changed = self.opening(self.stem(x)).chunk(2, 1)
        fine = self.closing(torch.cat([kept, changed, changed + self.inner(changed)], 1))
        x = self.down(fine)
        x = x * self.gate(functional.adaptive_avg_pool2d(x, 1)).sigmoid()
        x = x * self.linear(x.mean((2, 3))).relu()[:, :, None, None]
        tokens = x.flatten(2)
        x = (tokens @ (tokens.transpose(1, 2) @ tokens * 0.1).softmax(-1)).reshape(x.shape)
        x = functional.max_pool2d(functional.avg_pool2d(x, 3, 1, 1), 3, 1, 1)
        x = functional.gelu(self.depthwise(x))
        x = self.head(torch.cat([self.up(x), fine, functional.interpolate(x, scale_factor=2)], 1))
        return self.line(functional.leaky_relu(x).flatten(2))


class OneBatch(quantization.CalibrationDataReader):
    def __init__(self, x):
        self._batches = iter([{"x": x.numpy()}])

    def get_next(self):
        return next(self._batches, None)


def optimise(source, target, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = target
    onnxruntime.InferenceSession(source, options)


def main():
    torch.manual_seed(0)
    x = torch.randn(2, 3, 32, 32)
    torch.onnx.export(
        Network().eval(), x, "original.onnx", dynamo=False, opset_version=17, input_names=["x"]
    )
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        "original.onnx",
        "quantised.onnx",
        OneBatch(x),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=unsigned,
    )
    quantization.quantize_dynamic("original.onnx", "dynamic.onnx", weight_type=unsigned)
    optimise("original.onnx", "fused.onnx", "ORT_ENABLE_EXTENDED")
    optimise("dynamic.onnx", "dynamic.onnx", "ORT_ENABLE_EXTENDED")
    optimise("quantised.onnx", "channels_last.onnx", "ORT_ENABLE_ALL")


if __name__ == "__main__":
    main()
