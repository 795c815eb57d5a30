"""Reads the names under `algorithms`, whose meaning depends on the API and the direction."""

import re
from dataclasses import dataclass, field
from functools import cache

from bench.config.faults import Invalid
from bench.config.nodes import Node, text_of
from bench.config.scalars import list_hint, whole
from bench.config.vocabulary import fold
from bench.model.candidate import (
    CHOOSERS,
    HEURISTIC,
    LEGACY_ALGORITHMS,
    MAX_ENGINES,
    Algorithm,
    Api,
    Candidate,
    engine_of,
    is_candidate,
    listed_candidates,
    rank_of,
)
from bench.model.operation import Direction
from bench.text import quote, suggest

_ALL = "all"
_PREFIXES = {
    Direction.FORWARD: "cudnn_convolution_fwd_algo_",
    Direction.BACKWARD_DATA: "cudnn_convolution_bwd_data_algo_",
    Direction.BACKWARD_FILTER: "cudnn_convolution_bwd_filter_algo_",
}
_ALIASES = dict.fromkeys(("PRECOMP", "PRECOMP_GEMM"), Algorithm.IMPLICIT_PRECOMP_GEMM)
_LIKE_AN_ENGINE = re.compile(r"eng(ine)?s?(?![a-z])")


@dataclass(frozen=True)
class AlgorithmName:
    """One name under `algorithms`, which some API has in some direction."""

    word: str  # This is in lower case or, for an engine, canonical.
    typed: str = field(compare=False)
    line: int = field(compare=False)

    def candidates(self, api: Api, direction: Direction, engines: int) -> tuple[Candidate, ...]:
        """Returns what the name stands for there, which may be nothing."""
        if self.word == _ALL:
            return listed_candidates(api, direction, engines)
        if is_candidate(self.word, api, direction, engines):
            return (Candidate(self.word),)
        algorithm = _legacy_spellings(direction).get(self.word) if api is Api.LEGACY else None
        return (algorithm,) if algorithm else ()

    def unused_reason(self, apis: set[Api], engines: int) -> str:
        """Says why none of the chosen APIs and directions has the name, and what to change."""
        name, rank = quote(self.typed), rank_of(self.word)
        if rank and Api.GRAPH in apis:
            return f"{name} is past the {engines} engines that are listed. Set engines: {rank}."
        if rank or engine_of(self.word):
            return f"{name} is an engine, and the legacy API has none. Set api: graph."
        if Api.LEGACY not in apis:
            return (
                f"{name} is an algorithm of the legacy API, and api is graph. Write heuristic, "
                "find, all or an engine such as eng28_k2=3, or add legacy to api."
            )
        owners = [each.value for each in Direction if self.word in _legacy_spellings(each)]
        return (
            f"{name} is an algorithm of {' and '.join(owners)} only. "
            f"Add {owners[0]} to direction, or write all for the chosen direction's algorithms."
        )


def read_algorithm_name(node: Node) -> AlgorithmName:
    """Reads a name, and refuses one that no API has in any direction."""
    text = text_of(node)
    word = fold(text)
    if _LIKE_AN_ENGINE.match(word):
        engine = engine_of(text.lower())
        if engine is None:
            raise Invalid(
                f"{quote(text)} is not an engine's name. Write its number, then each knob's "
                "number and value once, such as eng28 or eng28_k2=3_k3=0."
            )
        return AlgorithmName(engine.name, text, node.line)
    if word.startswith("rank") and not 1 <= (rank_of(word) or 0) <= MAX_ENGINES:
        raise Invalid(f"{quote(text)} is not a rank. Write rank1 to rank{MAX_ENGINES}.")
    is_legacy = any(word in _legacy_spellings(direction) for direction in Direction)
    if not (is_legacy or word in (_ALL, *CHOOSERS) or rank_of(word)):
        raise Invalid(f"{quote(text)} is not an algorithm. {list_hint(text) or _advice(word)}")
    return AlgorithmName(word, text, node.line)


def legacy_algorithm(text: str, direction: Direction) -> Candidate:
    """Reads a legacy algorithm of one direction, under any of its spellings."""
    word = fold(text)
    if word not in _legacy_spellings(direction):
        raise Invalid(f"{quote(text)} is not an algorithm. {_advice(word)}")
    return _legacy_spellings(direction)[word]


def default_candidates(api: Api, direction: Direction) -> tuple[Candidate, ...]:
    """Returns what runs where a config has no `algorithms`."""
    return (*LEGACY_ALGORITHMS[direction], HEURISTIC) if api is Api.LEGACY else CHOOSERS


def engine_count(text: str) -> int:
    """Reads how many engines of the graph API's ranking are candidates."""
    return whole(text, most=MAX_ENGINES)


@cache
def _legacy_spellings(direction: Direction) -> dict[str, Candidate]:
    """Returns a direction's algorithms by name, by number and by cuDNN's constant."""
    algorithms = LEGACY_ALGORITHMS[direction]
    short = {fold(algorithm): algorithm for algorithm in algorithms}
    short |= {str(number): algorithm for number, algorithm in enumerate(algorithms)}
    short |= {fold(alias): meant for alias, meant in _ALIASES.items() if meant in algorithms}
    return short | {_PREFIXES[direction] + word: meant for word, meant in short.items()}


def _advice(word: str) -> str:
    for prefix in _PREFIXES.values():
        word = word.removeprefix(prefix)
    algorithms = dict.fromkeys(each for listed in LEGACY_ALGORITHMS.values() for each in listed)
    return suggest(word, [*algorithms, *CHOOSERS, _ALL], _ALIASES)
