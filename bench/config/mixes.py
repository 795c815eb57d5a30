"""Finds the values of a config that none of its chosen APIs and directions can use.

A value at the top level may serve only some layers, so these checks see all layers together.
"""

from collections.abc import Iterator, Sequence

from bench.config.axes import Axes
from bench.config.candidates import AlgorithmName
from bench.config.faults import Faults
from bench.config.layers import Layer
from bench.model.candidate import Api
from bench.model.precision import PRESETS


def check_mixes(layers: Sequence[Layer], faults: Faults) -> None:
    """Notes a fault for each such value, and for each layer that is left with nothing to run."""
    distinct = list({id(layer.axes): layer.axes for layer in layers}.values())
    unused = _check_algorithms(distinct, faults)
    _check_engines(distinct, faults)
    for axes in distinct:
        _check_math_types(axes, faults)
    for layer in layers:
        axes = layer.axes
        has_candidates = any(axes.candidates(*pair) for pair in axes.apis_and_directions)
        if not has_candidates and unused.isdisjoint(axes.algorithms):
            faults.add(
                layer.line,
                "this layer's API and direction have none of the names under algorithms. "
                "Give the layer algorithms of its own.",
            )


def left_out_notes(layers: Sequence[Layer]) -> Iterator[str]:
    """Yields a sentence for each chosen API and direction that some layers do not run."""
    for axes in {id(layer.axes): layer.axes for layer in layers}.values():
        for api, direction in axes.apis_and_directions:
            if not axes.candidates(api, direction):
                yield (
                    f"A list of algorithms names nothing that the {api.value} API has for "
                    f"{direction.value}, so its layers do not run that. To run it, add heuristic."
                )
        for precision in axes.precisions:
            if Api.GRAPH in axes.apis and not precision.is_preset:
                yield f"Only the legacy API runs {precision.name}: the graph API has no math types."


def _check_algorithms(distinct: Sequence[Axes], faults: Faults) -> set[AlgorithmName]:
    """Blames the names that no layer which inherits them can use, and returns those."""
    heirs: dict[tuple[int, AlgorithmName], list[Axes]] = {}
    for axes in distinct:
        for name in axes.algorithms:
            heirs.setdefault((name.line, name), []).append(axes)
    unused = set()
    for (line, name), users in heirs.items():
        meanings = (
            name.candidates(api, direction, axes.engines)
            for axes in users
            for api, direction in axes.apis_and_directions
        )
        if not any(meanings):
            apis = {api for axes in users for api in axes.apis}
            engines = max(axes.engines for axes in users)
            faults.add(line, f"algorithms: {name.unused_reason(apis, engines)}")
            unused.add(name)
    return unused


def _check_engines(distinct: Sequence[Axes], faults: Faults) -> None:
    used = {axes.engines_line for axes in distinct if Api.GRAPH in axes.apis}
    for axes in distinct:
        if axes.engines_line is not None and axes.engines_line not in used:
            faults.add(
                axes.engines_line,
                "engines: only the graph API has engines, and api is legacy. "
                "Set api: graph, or remove this.",
            )


def _check_math_types(axes: Axes, faults: Faults) -> None:
    for precision in axes.precisions:
        if Api.LEGACY not in axes.apis and not precision.is_preset:
            presets = (name for name, each in PRESETS.items() if each.storage is precision.storage)
            faults.add(
                axes.precision_line,
                f"precision: the graph API has no math types, so it cannot run {precision.name}. "
                f"Write {' or '.join(presets)}, or add legacy to api.",
            )
