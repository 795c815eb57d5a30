"""Wraps CUDA, cuDNN and CUPTI for the worker. The supervisor never imports this package."""
