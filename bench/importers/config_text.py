"""Writes an inventory as a config that a person can edit."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import yaml

from bench.config.axes import Axes
from bench.config.expand import plan_from_yaml
from bench.config.layers import name_from
from bench.config.scalars import MAX_NAME_LENGTH, MAX_SIZE_BYTES
from bench.errors import InputError
from bench.files.decoding import UNDECODABLE
from bench.importers.inventory import Convolution, Inventory
from bench.model.geometry import Geometry
from bench.text import counted, printable
from bench.units import exact_bytes, format_shape

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_LONGEST_STEM = MAX_NAME_LENGTH - 8  # leaves room for a number
_MOST_REMARKS = 200
_TO_COMPARE = "# What the application used. To compare it with the rest, add: all, heuristic"

_Settings = dict[str, str]


def config_text(inventory: Inventory, file_name: str) -> str:
    """Returns the text of the config, once it has passed the loader that `bench sweep` uses."""
    if not inventory.counts:
        cause = f"{file_name} is {inventory.kind} with no convolution that bench can run."
        raise InputError(
            "\n".join(map(printable, [f"{cause} Check the file.", *remarks(inventory)]))
        )
    settings = {convolution: _settings(convolution) for convolution in inventory.counts}
    shared = _shared(list(settings.values()))
    stem = PurePath(file_name.removesuffix(".gz")).stem
    name = _fit_name(stem).replace("\\", "-").strip(". ") or "imported"
    lines = [
        f"# {_comment(remark)}"
        for remark in (f"Imported from {file_name}: {tally(inventory)}", *remarks(inventory))
    ]
    lines += [f"name: {_scalar(name)}", *_algorithm_lines(inventory, shared)]
    lines += [f"{key}: {value}" for key, value in shared.items() if key != "algorithms"]
    lines += [f"workspace: {_workspace(inventory)}", "", "layers:"]
    for convolution, layer_name in _names(inventory).items():
        own = {key: text for key, text in settings[convolution].items() if key not in shared}
        count = inventory.counts[convolution]
        keys = {"name": _scalar(layer_name), **_shape(convolution.geometry), **own}
        keys |= {"count": str(count)} if count > 1 else {}
        lines.append(f"  - {{{', '.join(f'{key}: {value}' for key, value in keys.items())}}}")
    text = "\n".join(lines) + "\n"
    try:
        plan_from_yaml(text, "config", name)
    except InputError as error:
        raise InputError(
            f"{printable(file_name)} gives a config that cannot run:\n{error}"
        ) from None
    return text


def tally(inventory: Inventory) -> str:
    """Sums up an inventory, as in `an ONNX model with 53 convolutions, 23 distinct.`"""
    total = counted(inventory.counts.total(), "convolution")
    return f"{inventory.kind} with {total}, {len(inventory.counts):,} distinct."


def remarks(inventory: Inventory) -> list[str]:
    """Returns an inventory's notes, followed by what was left out and why."""
    lines = list(inventory.notes)
    for (what, reason), count in inventory.left_out.items():
        times = f" ({count:,} times)" if count > 1 else ""
        lines.append(f"Left out {what}{times}: {reason}.")
    if len(lines) > _MOST_REMARKS:
        lines[_MOST_REMARKS:] = [f"{len(lines) - _MOST_REMARKS:,} more such lines are not shown."]
    return lines


def _settings(convolution: Convolution) -> _Settings:
    precision, layout, algorithm = convolution.precision, convolution.layout, convolution.algorithm
    settings = {
        "algorithms": algorithm and f"*{algorithm}",
        "precision": precision and _scalar(precision.name),
        "layout": layout and layout.value,
        "embedding": convolution.embedding and convolution.embedding.value,
        "sequence": f"[{', '.join(convolution.steps)}]",
    }
    return {key: text for key, text in settings.items() if text}


def _shared(settings: Sequence[_Settings]) -> _Settings:
    """Returns the settings that all layers share. At the top level, one edit changes them."""
    return {
        key: text
        for key, text in settings[0].items()
        if all(other.get(key) == text for other in settings)
    }


def _algorithm_lines(inventory: Inventory, shared: _Settings) -> Iterator[str]:
    used = dict.fromkeys(each.algorithm for each in inventory.counts if each.algorithm)
    if not used:
        yield "algorithms: [all, heuristic]"
    elif "algorithms" in shared:
        yield from (_TO_COMPARE, f"algorithms: [{', '.join(used)}]")
    else:
        yield from (_TO_COMPARE, "x-algorithms:", *(f"  - &{name} [{name}]" for name in used))


def _workspace(inventory: Inventory) -> str:
    """Returns the default limit, or more if the application gave a call more, in whole MiB."""
    [usual] = Axes().workspaces
    assert isinstance(usual, int)
    given_bytes = inventory.workspace_bytes + -inventory.workspace_bytes % (1 << 20)
    return exact_bytes(max(usual, given_bytes)) if given_bytes <= MAX_SIZE_BYTES else "max"


def _shape(geometry: Geometry) -> _Settings:
    keys = {
        "input": format_shape(geometry.input),
        "filters": str(geometry.filters),
        "kernel": _sizes(geometry.kernel),
        "stride": _sizes(geometry.stride),
        "pad": _sizes(geometry.pad),
        "dilation": _sizes(geometry.dilation),
        "groups": str(geometry.groups),
    }
    defaults = {"stride": "1", "pad": "0", "dilation": "1", "groups": "1"}
    return {key: text for key, text in keys.items() if text != defaults.get(key)}


def _sizes(sizes: Sequence[int]) -> str:
    """Writes one size, or else a list, since other YAML readers take `0x3` for a number."""
    return str(sizes[0]) if len(set(sizes)) == 1 else str(list(sizes))


def _names(inventory: Inventory) -> dict[Convolution, str]:
    names: dict[Convolution, str] = {}
    last_number: dict[str, int] = {}
    for convolution, given in inventory.names.items():
        name = stem = _fit_name(given) or _fit_name(_shape_name(convolution.geometry))
        while name in last_number:
            last_number[stem] += 1
            name = f"{stem}-{last_number[stem]}"
        last_number[name] = 1
        names[convolution] = name
    return names


def _shape_name(geometry: Geometry) -> str:
    batch = geometry.input[0]
    return (f"n{batch}-" if batch > 1 else "") + name_from([geometry])


def _fit_name(text: str) -> str:
    return _comment(text.strip())[:_LONGEST_STEM].strip()


def _comment(text: str) -> str:
    return printable(text).replace(UNDECODABLE, "?")


def _scalar(text: str) -> str:
    """Quotes a text, unless every YAML reader would take it as it is."""
    if _PLAIN.fullmatch(text) and yaml.safe_load(text) == text:
        return text
    return json.dumps(text, ensure_ascii=False)
