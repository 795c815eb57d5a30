"""Turns other people's files, such as ONNX models and cuDNN logs, into configs."""
