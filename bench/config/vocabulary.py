"""Lists the words of a config, under the spellings that cuDNN, PyTorch and people use."""

import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Generic, TypeVar

from bench.config.faults import Invalid
from bench.config.scalars import flag, list_hint
from bench.model.axes import SWITCHES, Layout, Switch, spell_switch
from bench.model.case import StepKind
from bench.model.precision import PRESETS, DataType, MathType
from bench.text import quote, suggest

T = TypeVar("T")


class Vocabulary(Generic[T]):
    """A closed set of words. Letter case is ignored, and `-` or a space stands for `_`."""

    def __init__(
        self,
        kind: str,
        words: Mapping[str, T],
        aliases: Mapping[str, str],
        affixes: str = "",
    ) -> None:
        """Builds the set.

        Each of `aliases` leads to a word, and `affixes` matches what a library's full names add to
        the words.
        """
        self._kind = kind
        self._words = words
        self._aliases = aliases
        self._affixes = re.compile(affixes)
        self._meanings = {fold(word): meaning for word, meaning in words.items()}
        self._meanings |= {fold(alias): words[word] for alias, word in aliases.items()}

    def __call__(self, text: str) -> T:
        word = self._affixes.sub("", fold(text))
        if word not in self._meanings:
            advice = list_hint(text) or suggest(word, self._words, self._aliases)
            raise Invalid(f"{quote(text)} is not {self._kind}. {advice}")
        return self._meanings[word]


def fold(text: str) -> str:
    """Returns a word in lower case, with `_` for each hyphen or space."""
    return re.sub(r"[\s-]", "_", text.strip().lower())


_TYPE_ALIASES = {
    "float": "fp32",
    "float32": "fp32",
    "half": "fp16",
    "float16": "fp16",
    "bfloat16": "bf16",
}
_TYPE_PREFIXES = r"^(cudnn_data_|torch\.)"

layout = Vocabulary(
    "a layout",
    {member.value: member for member in Layout},
    dict.fromkeys(("NCW", "NCL", "NCDHW", "channels_first", "contiguous_format"), "NCHW")
    | dict.fromkeys(("NWC", "NLC", "NDHWC", "channels_last", "channels_last_3d"), "NHWC"),
    r"^(cudnn_tensor_|torch\.)",
)
preset = Vocabulary("a precision", PRESETS, _TYPE_ALIASES, _TYPE_PREFIXES)
data_type = Vocabulary(
    "a data type", {member.value: member for member in DataType}, _TYPE_ALIASES, _TYPE_PREFIXES
)
math_type = Vocabulary(
    "a math type", {member.value: member for member in MathType}, {}, "^cudnn_|_math"
)
step_kind = Vocabulary("a step", {member.value: member for member in StepKind}, {})

_SWITCH_ALIASES = {
    "api": {"backend": "graph", "v7": "legacy", "v8": "graph"},
    "direction": dict.fromkeys(("fwd", "fprop"), "forward")
    | dict.fromkeys(("bwd_data", "dgrad"), "backward_data")
    | dict.fromkeys(("bwd_filter", "wgrad"), "backward_filter"),
}


def _switch_reader(switch: Switch) -> Callable[[str], Enum | bool]:
    if isinstance(switch.default, bool):
        return flag
    words = {spell_switch(value): value for value in switch.values}
    return Vocabulary(switch.noun, words, _SWITCH_ALIASES.get(switch.name, {}))


switches = {switch.name: _switch_reader(switch) for switch in SWITCHES}
