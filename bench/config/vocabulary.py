"""Lists the words of a config, under the spellings that cuDNN, PyTorch and people use."""

import re
from collections.abc import Mapping
from typing import Generic, TypeVar

from bench.config.faults import Invalid
from bench.config.scalars import list_hint
from bench.model.axes import SWITCHES, Layout
from bench.model.candidate import KNOWN_CANDIDATES, NAMED_ALGORITHMS, Algorithm, Candidate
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
        self._meanings = {_fold(word): meaning for word, meaning in words.items()}
        self._meanings |= {_fold(alias): words[word] for alias, word in aliases.items()}

    def __call__(self, text: str) -> T:
        word = self._affixes.sub("", _fold(text))
        if word not in self._meanings:
            advice = list_hint(text) or suggest(word, self._words, self._aliases)
            raise Invalid(f"{quote(text)} is not {self._kind}. {advice}")
        return self._meanings[word]


def _fold(text: str) -> str:
    return re.sub(r"[\s-]", "_", text.strip().lower())


_TYPE_ALIASES = {
    "float": "fp32",
    "float32": "fp32",
    "half": "fp16",
    "float16": "fp16",
    "bfloat16": "bf16",
}
_TYPE_PREFIXES = r"^(cudnn_data_|torch\.)"

algorithms: Vocabulary[tuple[Candidate, ...]] = Vocabulary(
    "an algorithm",
    {str(each): (each,) for each in KNOWN_CANDIDATES} | {"all": NAMED_ALGORITHMS},
    {str(number): algorithm for number, algorithm in enumerate(NAMED_ALGORITHMS)}
    | dict.fromkeys(("PRECOMP", "PRECOMP_GEMM"), Algorithm.IMPLICIT_PRECOMP_GEMM),
    "^cudnn_convolution_fwd_algo_",
)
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
switches = {
    switch.name: Vocabulary(switch.noun, {each.value: each for each in type(switch.default)}, {})
    for switch in SWITCHES
}
