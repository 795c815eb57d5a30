"""Writes an inventory as a config that a person can edit."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import PurePath

import yaml

from bench.config.axes import Axes
from bench.config.expand import plan_from_yaml
from bench.config.layers import name_from
from bench.config.scalars import MAX_NAME_LENGTH, MAX_SIZE_BYTES
from bench.errors import InputError
from bench.files.decoding import UNDECODABLE
from bench.importers.inventory import Convolution, Inventory
from bench.importers.remarks import remarks, short_remarks, tally
from bench.model.candidate import Api
from bench.model.case import Case, workspace_label
from bench.model.geometry import Geometry
from bench.model.operation import Direction
from bench.text import printable
from bench.units import exact_bytes, format_shape

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_LONGEST_STEM = MAX_NAME_LENGTH - 8  # leaves room for a number
_DIRECTION_SUFFIXES = {Direction.BACKWARD_DATA: "-dgrad", Direction.BACKWARD_FILTER: "-wgrad"}
_LISTED_AXES = ("workspace", "direction", "layout", "precision", "sequence")
_TO_COMPARE = "# What the application used. To compare it with the rest, add: all, heuristic"

_Settings = dict[str, str]


def config_text(inventory: Inventory, file_name: str) -> str:
    """Returns the text of the config, once it has passed the loader that `bench sweep` uses."""
    if not inventory.counts:
        cause = f"{file_name} is {tally(inventory)} It has no convolution that bench can run."
        reasons = short_remarks(inventory, "are not shown.") or ["Check the file."]
        raise InputError("\n".join(map(printable, [cause, *reasons])))
    settings = {convolution: _settings(convolution) for convolution in inventory.counts}
    shared = _shared(list(settings.values()))
    stem = PurePath(file_name.removesuffix(".gz")).stem
    name = _fit_name(stem).replace("\\", "-").strip(". ") or "imported"
    lines = [
        f"# {_comment(remark)}"
        for remark in (f"{file_name} is {tally(inventory)}", *remarks(inventory))
    ]
    lines += [f"name: {_scalar(name)}", *_algorithm_lines(inventory, shared)]
    lines += [f"{key}: {value}" for key, value in shared.items() if key != "algorithms"]
    lines += [f"workspace: {_workspace(inventory)}", "", "layers:"]
    for convolution, layer_name in _names(inventory).items():
        own = {key: text for key, text in settings[convolution].items() if key not in shared}
        count = inventory.counts[convolution]
        keys = {"name": _scalar(layer_name), **_shape(convolution.geometry), **own}
        keys |= {"count": str(count)} if count > 1 else {}
        if convolution in inventory.observed_ns:
            keys["observed"] = _microseconds(inventory.observed_ns[convolution])
        lines.append(f"  - {{{', '.join(f'{key}: {value}' for key, value in keys.items())}}}")
    text = "\n".join(lines) + "\n"
    try:
        plan_from_yaml(text, "config", name)
    except InputError as error:
        raise InputError(
            f"{printable(file_name)} gives a config that cannot run:\n{error}"
        ) from None
    return text


def _settings(convolution: Convolution) -> _Settings:
    precision, layout, algorithm = convolution.precision, convolution.layout, convolution.algorithm
    direction = convolution.direction
    settings = {
        "api": convolution.api is not Api.LEGACY and convolution.api.value,
        "direction": direction is not Direction.FORWARD and direction.value,
        "deterministic": convolution.deterministic and "true",
        "algorithms": algorithm and f"*{algorithm}",
        "precision": precision and _scalar(precision.name),
        "layout": layout and layout.value,
        "embedding": convolution.embedding and convolution.embedding.value,
        "sequence": f"[{', '.join(convolution.steps)}]",
    }
    return {key: text for key, text in settings.items() if text}


def config_of_cases(cases: Sequence[Case], name: str, remark: str) -> str:
    """Returns a config that times cuDNN's pick, and its search, for some cases of the graph API.

    Where one layer cannot hold exactly the cases that share its name, the others get a number.
    """
    layers = [
        {"name": case.layer, **_shape(case.geometry), **_settings_of_case(case)} for case in cases
    ]
    for axis in _LISTED_AXES:
        layers = _joined_along(axis, layers)
    shared = {key: text for key, text in _shared(layers).items() if key in ("api", *_LISTED_AXES)}
    lines = [f"# {_comment(remark)}", f"name: {_scalar(name)}", "algorithms: [heuristic, find]"]
    lines += [*(f"{key}: {value}" for key, value in shared.items()), "", "layers:"]
    last_number: dict[str, int] = {}
    for keys in layers:
        keys["name"] = _scalar(_unused_name(keys["name"], last_number))
        own = (f"{key}: {value}" for key, value in keys.items() if key not in shared)
        lines.append(f"  - {{{', '.join(own)}}}")
    return "\n".join(lines) + "\n"


def _joined_along(axis: str, layers: Sequence[_Settings]) -> list[_Settings]:
    """Returns the layers, with those that differ only on one axis joined by a list."""
    alike: dict[frozenset[tuple[str, str]], list[_Settings]] = {}
    for keys in layers:
        others = frozenset(pair for pair in keys.items() if pair[0] != axis)
        alike.setdefault(others, []).append(keys)
    return [
        some[0] | {axis: f"[{', '.join(each[axis] for each in some)}]"} if some[1:] else some[0]
        for some in alike.values()
    ]


def _unused_name(wanted: str, last_number: dict[str, int]) -> str:
    """Returns the name, with a number if it has been used, and notes it as used."""
    name, stem = wanted, wanted[:_LONGEST_STEM]
    while name in last_number:
        last_number[stem] = last_number.get(stem, 1) + 1
        name = f"{stem}-{last_number[stem]}"
    last_number[name] = 1
    return name


def _settings_of_case(case: Case) -> _Settings:
    steps = (
        f"{{{step.kind.value}: {exact_bytes(step.size_bytes)}}}" if step.size_bytes else step.label
        for step in case.sequence
    )
    settings = {
        "api": case.api.value,
        "direction": case.direction.value,
        "precision": case.precision.name,
        "layout": case.layout.value,
        "embedding": case.embedding.value if case.geometry.rank == 1 else "",
        "deterministic": "true" if case.deterministic else "",
        "sequence": f"[{', '.join(steps)}]",
        "workspace": workspace_label(case.workspace),
        "count": str(case.count) if case.count > 1 else "",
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
    if all(each.api is Api.GRAPH for each in inventory.counts):
        yield "algorithms: [heuristic, find]"
    elif not used:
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


def _microseconds(time_ns: int) -> str:
    return f"{Decimal(time_ns) / 1000:f}us"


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
        wanted = _fit_name(given) or _fit_name(_shape_name(convolution))
        names[convolution] = _unused_name(wanted, last_number)
    return names


def _shape_name(convolution: Convolution) -> str:
    batch = convolution.geometry.input[0]
    name = name_from([convolution.geometry]) + _DIRECTION_SUFFIXES.get(convolution.direction, "")
    return f"n{batch}-{name}" if batch > 1 else name


def _fit_name(text: str) -> str:
    return _comment(text.strip())[:_LONGEST_STEM].strip()


def _comment(text: str) -> str:
    return printable(text).replace(UNDECODABLE, "?")


def _scalar(text: str) -> str:
    """Quotes a text, unless every YAML reader would take it as it is."""
    if _PLAIN.fullmatch(text) and yaml.safe_load(text) == text:
        return text
    return json.dumps(text, ensure_ascii=False)
