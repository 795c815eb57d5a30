"""Recognises the environment variables that change how CUDA and cuDNN behave."""

import re
from collections.abc import Mapping

# The supervisor sets this for its workers.
NVTX_VARIABLE = "_BENCH_NVTX"

# The supervisor sets this to the file that a worker must load, where a run measures several.
CUDNN_VARIABLE = "_BENCH_CUDNN"

_RELEVANT = re.compile(r"(CUDA|CUDNN|CUBLAS|CUBLASLT)_\w+|NVIDIA_TF32_OVERRIDE|LD_PRELOAD")
_SECRET = re.compile(r"TOKEN|SECRET|PASSWORD|_KEY")


def relevant_variables(variables: Mapping[str, str]) -> list[str]:
    """Lists the variables that a run records, as `NAME=value` in order of name."""
    return [
        f"{name}={variables[name]}"
        for name in sorted(variables)
        if _RELEVANT.fullmatch(name) and not _SECRET.search(name)
    ]


def logging_variables(variables: Mapping[str, str]) -> list[str]:
    """Names the variables that make cuDNN log every call, and not only errors and warnings."""
    enabled = []
    if _number(variables.get("CUDNN_LOGINFO_DBG", "")) > 0:
        enabled.append("CUDNN_LOGINFO_DBG")
    if _number(variables.get("CUDNN_LOGLEVEL_DBG", "")) >= 3:
        enabled.append("CUDNN_LOGLEVEL_DBG")
    return enabled


def launch_blocking(variables: Mapping[str, str]) -> bool:
    """Says whether the variables make every launch wait for its kernel."""
    return _number(variables.get("CUDA_LAUNCH_BLOCKING", "")) > 0


def _number(value: str) -> int:
    digits = re.match(r"\s*(\d{1,9})", value)
    return int(digits[1]) if digits else 0
