"""Expands a YAML config into its plan."""

from collections.abc import Sequence

from bench.config.axes import AXIS_KEYS, Axes, read_axes
from bench.config.document import ParsedYaml, parse
from bench.config.faults import Faults, Invalid
from bench.config.layers import LAYER_KEYS, Layer, read_layer
from bench.config.mixes import check_mixes, left_out_notes
from bench.config.nodes import Pair, Pairs, Section, as_json, from_text, items_of, key_name
from bench.config.overrides import overridden, read_overrides, shadowed
from bench.config.peaks import PEAKS_KEY
from bench.config.plan import MAX_CASES, Plan
from bench.config.sampling import SAMPLING_KEYS, SamplingChoice, read_sampling
from bench.config.scalars import flag, free_name
from bench.model.case import Case
from bench.text import closest, quote

TOP_KEYS = ("name", "layers", "cudnn", PEAKS_KEY, *AXIS_KEYS, *SAMPLING_KEYS)
_ADVICE = dict.fromkeys(LAYER_KEYS, "It belongs in a layer, under layers.") | {
    "dtype": "Did you mean precision?"
}
_EXAMPLE = "layers: [{input: 1x64x56x56, filters: 64, kernel: 3}]"
_MISSPELLING_LIKENESS = 0.8


def plan_from_yaml(
    text: str,
    source: str,
    default_name: str,
    assignments: Sequence[str] = (),
    *,
    numbered: bool = True,
) -> Plan:
    """Returns the plan of a config, with the values of `--set` applied.

    `source` names the config in faults, and `numbered` says whether its lines mean anything there.
    """
    faults = Faults(source, numbered=numbered)
    table = _settings(parse(text, faults), faults)
    overrides = read_overrides(assignments, faults)
    entries = tuple(overridden(table.entries, overrides))
    top = Section(Pairs(table.line, entries), TOP_KEYS, faults, _ADVICE)
    name = top.text("name", sweep_name) or default_name
    top.text(PEAKS_KEY, flag)  # It is only checked here; the plan keeps it as it was typed.
    layers = _read_layers(top)
    _check_names(layers, faults)
    check_mixes(layers, faults)
    _check_case_count(layers, faults)
    cases = _distinct_cases(layers, faults)
    cudnns = top.axis("cudnn", from_text(str)) or ()
    faults.raise_any()
    typed = {
        key: as_json(entry.value)
        for key, entry in top.entries.items()
        if key not in ("name", "cudnn")
    }
    unreached = shadowed(overrides, items_of(top.entries["layers"].value))
    notes = tuple(dict.fromkeys((*faults.warnings(), *unreached, *left_out_notes(layers))))
    return Plan(name, {"name": name, **typed}, cases, cudnns, tuple(assignments), notes)


def sweep_name(text: str) -> str:
    """Reads a sweep's name, which is free text that cannot be taken for a path."""
    if "/" in text or "\\" in text or not text.strip("."):
        raise Invalid(f"{quote(text)} looks like a path. Give a plain name, with no slash.")
    return free_name(text)


def _settings(document: ParsedYaml, faults: Faults) -> Pairs:
    root = document.root
    if not isinstance(root, Pairs):
        raise faults.fatal(root.line, f"a config is a mapping of keys. The least is {_EXAMPLE}")
    kept = (entry for entry in root.entries if not _only_holds_anchors(entry, document))
    return Pairs(root.line, tuple(kept))


def _only_holds_anchors(entry: Pair, document: ParsedYaml) -> bool:
    """Returns whether a top-level key exists only to define anchors.

    YAML has no place to define an anchor but under some key, so people make one up.
    """
    if entry.key.lower().startswith("x-"):
        return True
    if entry.key not in document.anchor_keys:
        return False
    return closest(key_name(entry.key), TOP_KEYS, _MISSPELLING_LIKENESS) is None


def _read_layers(top: Section) -> list[Layer]:
    axes = read_axes(top, Axes())
    sampling = read_sampling(top, SamplingChoice())
    if "layers" not in top and "layers" not in top.misspelt:
        top.faults.add(top.line, f"there are no layers. Add some, such as {_EXAMPLE}")
    layers = []
    for node in top.value("layers", items_of) or ():
        if isinstance(node, Pairs):
            layers.append(read_layer(node, axes, sampling, top.faults))
        else:
            top.faults.add(node.line, f"layers: this is not a layer. Write {_EXAMPLE}")
    return layers


def _check_names(layers: Sequence[Layer], faults: Faults) -> None:
    first: dict[str, Layer] = {}
    for layer in layers:
        if layer.name and first.setdefault(layer.name, layer) is not layer:
            faults.add(
                layer.line,
                f"name: the layer on line {first[layer.name].line} is also called "
                f"{quote(layer.name)}. Rename one.",
            )


def _check_case_count(layers: Sequence[Layer], faults: Faults) -> None:
    total = 0
    for layer in layers:
        total += layer.case_count
        if total > MAX_CASES:
            raise faults.fatal(
                layer.line,
                f"this layer brings the sweep to {total:,} cases, past the limit of "
                f"{MAX_CASES:,}. Shorten an axis, or split the config.",
            )


def _distinct_cases(layers: Sequence[Layer], faults: Faults) -> tuple[Case, ...]:
    cases: dict[str, Case] = {}
    for layer in layers:
        for case in layer.cases(faults):
            first = cases.setdefault(case.id, case)
            if first is not case and first != case:
                faults.add(
                    layer.line,
                    "this layer repeats an earlier one with another count or sampling. "
                    "Give each a name of its own.",
                )
    return tuple(cases.values())
