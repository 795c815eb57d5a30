"""Reads the layers of an ONNX model. Only these modules need the onnx package."""
