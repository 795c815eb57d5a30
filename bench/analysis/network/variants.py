"""Finds the sets of groups that make up one network each, and so may be added up.

An axis such as precision or batch measures the same network several times. Layers that ran at
unlike settings are never in one network. Only their own steps and embeddings may differ, as they do
in an imported model, where one layer has a bias and the next has none.

Each direction has networks of its own, and a training step joins one of each.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bench.analysis.groups import Group, partition
from bench.model.axes import Embedding, Setting
from bench.model.operation import Direction

_Position = frozenset[tuple[str, Hashable]]  # a value on each axis that varies


@dataclass(frozen=True)
class NetworkVariant:
    """The groups that make up one network: one for each layer, in each of its directions."""

    example: Group  # it has the setting that sets this variant apart
    shared: Setting  # what all groups have in common, with the default direction
    position: _Position  # its batch and embedding, where those vary at this setting
    direction: Direction | None  # None for a training step
    groups: tuple[Group, ...]
    unmatched: tuple[str, ...]  # layers with several shapes, or not run this way

    @property
    def axes(self) -> frozenset[str]:
        """The axes that vary at this setting: "batch" or "embedding"."""
        return _axes_of(self.position)


def variants(groups: Iterable[Group]) -> list[NetworkVariant]:
    """Returns the variants that hold most of the layers that have their direction.

    A layer that has only one batch size, or one embedding, belongs to the variant of each.
    """
    groups = list(groups)
    transposed = _transposed_layers(groups)

    def counts_as(group: Group) -> Direction:
        return Direction.FORWARD if group.layer in transposed else group.setting.direction

    by_direction = partition(groups, counts_as)
    return [each for pair in by_direction.items() for each in _in_one_direction(*pair)]


def training_step(
    forward: NetworkVariant, others: Sequence[NetworkVariant]
) -> tuple[NetworkVariant, ...]:
    """Returns a forward variant with its two backward ones, or nothing if it lacks either.

    Each must have the same setting and batch, and at least half as many layers.
    """
    parts = [forward]
    for direction in (Direction.BACKWARD_DATA, Direction.BACKWARD_FILTER):
        alike = (each for each in others if each.direction is direction and _alike(each, forward))
        if (part := next(alike, None)) is None:
            return ()
        parts.append(part)
    return tuple(parts)


def joined(parts: Sequence[NetworkVariant]) -> NetworkVariant:
    """Returns the variant of a whole training step, given that of each direction."""
    return replace(
        parts[0],
        direction=None,
        groups=tuple(group for part in parts for group in part.groups),
        unmatched=tuple(dict.fromkeys(name for part in parts for name in part.unmatched)),
    )


def _alike(backward: NetworkVariant, forward: NetworkVariant) -> bool:
    # A direction with only one sequence has none in `shared`, and goes with any.
    sequences = {backward.shared.sequence, forward.shared.sequence} - {()}
    return (
        backward.shared._replace(sequence=()) == forward.shared._replace(sequence=())
        and len(sequences) < 2
        and backward.position <= forward.position
        and 2 * len(backward.groups) >= len(forward.groups)
    )


def _transposed_layers(groups: Sequence[Group]) -> set[str]:
    """Returns the layers whose inference is cuDNN's backward-data pass.

    These have no other direction, in a run with forward layers. A log of training lists a gradient
    as such a layer too, but then the filter's gradient of that shape is also listed without it.
    """
    directions = {
        layer: {group.setting.direction for group in own}
        for layer, own in partition(groups, lambda group: group.layer).items()
    }
    if not any(Direction.FORWARD in own for own in directions.values()):
        return set()
    trained = {
        group.geometry
        for group in groups
        if group.setting.direction is Direction.BACKWARD_FILTER
        and Direction.BACKWARD_DATA not in directions[group.layer]
    }
    return {
        group.layer
        for group in groups
        if directions[group.layer] == {Direction.BACKWARD_DATA} and group.geometry not in trained
    }


def _in_one_direction(direction: Direction, groups: Sequence[Group]) -> Iterator[NetworkVariant]:
    layers = partition(groups, lambda group: group.layer)
    placed = [own for own in layers.values() if _has_one_shape(own)]
    steps_are_an_axis = any(len({group.setting.sequence for group in own}) > 1 for own in placed)

    def shared_setting(group: Group) -> Setting:
        sequence = group.setting.sequence if steps_are_an_axis else ()
        return group.setting._replace(
            sequence=sequence, embedding=Embedding.ROW, direction=Direction.FORWARD
        )

    by_setting = partition((group for own in placed for group in own), shared_setting)
    for shared, alike in by_setting.items():
        for example, position, members in _along_other_axes(alike):
            if 2 * len(members) > len(placed):
                unmatched = tuple(name for name in layers if name not in members)
                own = tuple(members.values())
                yield NetworkVariant(example, shared, position, direction, own, unmatched)


def _along_other_axes(
    groups: Sequence[Group],
) -> Iterator[tuple[Group, _Position, Mapping[str, Group]]]:
    """Yields an example, its position, and each layer's group, for each batch and so on."""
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
            yield example, position, {group.layer: group for group in matches if group}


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
