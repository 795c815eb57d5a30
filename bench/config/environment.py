"""Reads the environment variables that a config may set.

Configs and summaries get passed around, so one must not be able to do more than tune CUDA.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import product

from bench.config.faults import Faults, Invalid
from bench.config.nodes import Node, Pair, Pairs, Scalar, read_axis, text_of
from bench.model.axes import Environment
from bench.text import quote

Variables = Mapping[str, tuple[str, ...]]

MAX_VARIABLES = 32
_UNSET = ""

_ALLOWED_NAME = re.compile(r"(CUDA_|CUDNN_|CUBLAS|NVIDIA_)[A-Z0-9_]{1,100}")
_ALLOWED_VALUE = re.compile(r"[A-Za-z0-9_.,:=+-]{1,100}")
_REFUSED = (
    (re.compile("VISIBLE|DEVICE_ORDER"), "picks another device"),
    (re.compile("INJECT|LIB|PLUGIN|DEBUGGER"), "loads code"),
    (re.compile("LOG|DUMP|PROFILE|TRACE"), "writes logs or dumps"),
    (re.compile("PATH|FILE|DIR|HOME|ROOT|PIPE"), "names a file or folder"),
)


def variable_name(text: str) -> str:
    """Returns the name in capitals, or refuses a variable that a config may not set."""
    name = text.strip().upper()
    if not _ALLOWED_NAME.fullmatch(name):
        raise Invalid(
            f"{quote(text)} is not a CUDA_*, CUDNN_*, CUBLAS* or NVIDIA_* variable. "
            "Set any other in the shell."
        )
    if name == "CUDA_SCALE_LAUNCH_QUEUES":
        raise Invalid(f"{name} has hung an Orin, so it is never set. Remove it.")
    for pattern, effect in _REFUSED:
        if pattern.search(name):
            raise Invalid(f"{name} {effect}, which a config may not. Set it in the shell.")
    return name


def variable_value(text: str) -> str:
    """Returns the value, or refuses one that could be a path or cannot be part of an id."""
    if not _ALLOWED_VALUE.fullmatch(text):
        raise Invalid(
            f"{quote(text)} cannot be a value. Use up to 100 letters, digits and _.,:=+- "
            "or null to leave it unset."
        )
    return text


def read_variables(env: Pair, faults: Faults) -> Variables:
    """Returns the values that each variable of an `env` takes."""
    if not isinstance(env.value, Pairs):
        faults.add(env.line, "env: this is not a mapping. Write {NAME: value} or {NAME: [a, b]}.")
        return {}
    if len(env.value.entries) > MAX_VARIABLES:
        faults.add(env.line, f"env: there are too many variables. Set at most {MAX_VARIABLES}.")
        return {}
    variables: dict[str, tuple[str, ...]] = {}
    for entry in env.value.entries:
        name = faults.attempt(entry.line, "env", variable_name, entry.key)
        if name is None:
            continue
        if name not in variables:
            variables[name] = read_axis(entry, name, _value, faults) or (_UNSET,)
        elif not entry.merged:
            faults.add(entry.line, f"env: {name} is given twice. List its values: [a, b].")
    return variables


def environments(variables: Variables) -> Iterator[Environment]:
    """Yields every combination of the variables' values."""
    names = sorted(variables)
    for values in product(*(variables[name] for name in names)):
        yield tuple(pair for pair in zip(names, values, strict=True) if pair[1] != _UNSET)


def _value(node: Node) -> str:
    if isinstance(node, Scalar) and node.is_null:
        return _UNSET
    text = text_of(node)
    if text.lower() == "none":
        raise Invalid(f"{quote(text)} would be set as text. Write null to leave it unset.")
    return variable_value(text)
