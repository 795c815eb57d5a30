"""Finds the sets of groups that make up one network each, and so may be added up.

An axis such as precision or batch measures the same network several times. Layers that ran at
unlike settings are never in one network. Only their own steps and embeddings may differ, as they do
in an imported model, where one layer has a bias and the next has none.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bench.analysis.groups import Group, partition
from bench.model.axes import Embedding, Setting

_Position = frozenset[tuple[str, Hashable]]  # a value on each axis that varies


@dataclass(frozen=True)
class NetworkVariant:
    """The groups that make up one network: one for each layer."""

    example: Group  # it has the setting that sets this variant apart
    axes: frozenset[str]  # those that vary at this setting: "batch" or "embedding"
    groups: tuple[Group, ...]
    unmatched: tuple[str, ...]  # layers with several shapes, or not run this way


def variants(groups: Iterable[Group]) -> list[NetworkVariant]:
    """Returns the variants that hold most of the layers.

    A layer that has only one batch size, or one embedding, belongs to the variant of each.
    """
    layers = partition(groups, lambda group: group.layer)
    placed = [own for own in layers.values() if _has_one_shape(own)]
    steps_are_an_axis = any(len({group.setting.sequence for group in own}) > 1 for own in placed)

    def shared_setting(group: Group) -> Setting:
        sequence = group.setting.sequence if steps_are_an_axis else ()
        return group.setting._replace(sequence=sequence, embedding=Embedding.ROW)

    found = []
    for alike in partition((group for own in placed for group in own), shared_setting).values():
        for example, axes, members in _along_other_axes(alike):
            if 2 * len(members) > len(placed):
                unmatched = tuple(name for name in layers if name not in members)
                found.append(NetworkVariant(example, axes, tuple(members.values()), unmatched))
    return found


def _along_other_axes(
    groups: Sequence[Group],
) -> Iterator[tuple[Group, frozenset[str], Mapping[str, Group]]]:
    """Yields an example, the axes that vary, and each layer's group, for each batch and so on."""
    layers = partition(groups, lambda group: group.layer)
    placed = {name: _positions(own) for name, own in layers.items()}
    axes = {name: _axes_of(next(iter(positions))) for name, positions in placed.items()}
    examples: dict[_Position, Group] = {}
    for positions in placed.values():
        for position, group in positions.items():
            examples.setdefault(position, group)
    covered = {
        _along(position, fewer)
        for fewer in set(axes.values())
        for position in examples
        if fewer < _axes_of(position)
    }
    for position, example in examples.items():
        if position not in covered:
            matches = (placed[name].get(_along(position, axes[name])) for name in placed)
            yield example, _axes_of(position), {group.layer: group for group in matches if group}


def _has_one_shape(groups: Sequence[Group]) -> bool:
    """Returns whether the groups have the same shape, apart from their batch."""
    return len({replace(each.geometry, input=each.geometry.input[1:]) for each in groups}) == 1


def _positions(groups: Sequence[Group]) -> dict[_Position, Group]:
    values: dict[_Position, Group] = {
        frozenset({"batch": group.geometry.input[0], **group.setting._asdict()}.items()): group
        for group in groups
    }
    shared = frozenset.intersection(*values)
    return {position - shared: group for position, group in values.items()}


def _axes_of(position: _Position) -> frozenset[str]:
    return frozenset(axis for axis, _ in position)


def _along(position: _Position, axes: frozenset[str]) -> _Position:
    return frozenset((axis, value) for axis, value in position if axis in axes)
