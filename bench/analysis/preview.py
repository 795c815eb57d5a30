"""Judges a preview: each case's pick, what needs attention, and what differs between cuDNNs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cached_property
from itertools import combinations, pairwise

from bench.model.axes import Cache, Layout
from bench.model.candidate import HEURISTIC, Api
from bench.model.case import Case
from bench.model.devices import DescribedDevice
from bench.model.operation import Direction
from bench.model.precision import PRESETS, DataType, MathType, Precision
from bench.model.ranking import Ranking, RankingPlace

_DIRECT_ENGINE = 0  # This is its number in the forward direction, where nothing is fused.
_CHANNEL_MULTIPLE = 8


class Flag(str, Enum):
    """Something about a pick that needs attention. The gravest comes first."""

    NO_ENGINE = "no_engine"
    FALLBACK_ONLY = "fallback_only"
    GENERIC_DIRECT = "generic_direct"
    OVER_LIMIT = "over_limit"
    NO_TENSOR_CORES = "no_tensor_cores"


class LayerEdit(str, Enum):
    """A change that turns a layer into one of its neighbours."""

    NHWC = "nhwc"
    TF32 = "tf32"
    FP16 = "fp16"
    PADDED = "padded_channels"


@dataclass(frozen=True)
class Neighbour:
    """A layer like the one asked about, and whether its own pick is certain."""

    edits: tuple[LayerEdit, ...]
    certain: bool


@dataclass(frozen=True)
class Pick:
    """What one cuDNN would run for one case."""

    case: Case
    ranking: Ranking
    trusted: bool = True  # It is false if this cuDNN's log was not understood for some case.
    neighbours: tuple[Neighbour, ...] = ()  # These get Tensor Cores, with the fewest edits.
    fruitless: tuple[Neighbour, ...] = ()  # These were asked about, and their picks have none.

    @cached_property
    def place(self) -> RankingPlace | None:
        """The first engine that cuDNN could check, and whose workspace is within the limit."""
        return next(filter(self._fits, self.ranking.places), None)

    @cached_property
    def passed_over(self) -> tuple[RankingPlace, ...]:
        """The engines that rank above the pick."""
        places = self.ranking.places
        return places[: places.index(self.place)] if self.place else places

    @property
    def rival(self) -> RankingPlace | None:
        """The first engine above the pick that only a GPU can check. A GPU may well run it."""
        return next((each for each in self.passed_over if not each.checked), None)

    @property
    def too_large(self) -> RankingPlace | None:
        """The first engine above the pick whose workspace is over the limit."""
        return next((each for each in self.passed_over if each.checked), None)

    @property
    def certain(self) -> bool:
        """Whether nothing that cuDNN dropped could take the pick's place on a GPU."""
        return self.trusted and self.ranking.complete and self.rival is None

    @cached_property
    def flags(self) -> tuple[Flag, ...]:
        """What needs attention, gravest first. It describes the pick, and not its rival."""
        place, case = self.place, self.case
        found = {Flag.NO_ENGINE: place is None, Flag.OVER_LIMIT: self.too_large is not None}
        if place:
            plain_forward = case.direction is Direction.FORWARD and not case.fused
            found[Flag.FALLBACK_ONLY] = place.fallback
            found[Flag.GENERIC_DIRECT] = plain_forward and place.engine.number == _DIRECT_ENGINE
            found[Flag.NO_TENSOR_CORES] = not place.uses_tensor_cores
        return tuple(flag for flag in Flag if found.get(flag))

    def _fits(self, place: RankingPlace) -> bool:
        limit = self.case.workspace
        if place.workspace_bytes is None:
            return False
        return not isinstance(limit, int) or place.workspace_bytes <= limit


class Concern(IntEnum):
    """How much a change deserves measuring. The most deserving comes first."""

    LOST_LAST_ENGINE = 0
    WORRYING = 1  # The new pick has a flag that the old one lacked.
    OTHER_ENGINE = 2
    OTHER_KNOBS = 3
    BEHIND_A_RIVAL = 4  # Both rank the same unchecked engine first, so a GPU may run no other.


@dataclass(frozen=True)
class PickChange:
    """A case for which two cuDNNs pick differently."""

    old: Pick
    new: Pick

    @property
    def new_flags(self) -> tuple[Flag, ...]:
        """The flags that the new pick gains. Any engine is better than none."""
        if self.old.place is None:
            loses_its_rival = self.old.rival and not (self.new.rival or self.new.place)
            return (Flag.NO_ENGINE,) if loses_its_rival else ()
        return tuple(flag for flag in self.new.flags if flag not in self.old.flags)

    @property
    def concern(self) -> Concern:
        """How much the change deserves measuring."""
        old, new = self.old, self.new
        if old.place and not new.place and new.certain:
            return Concern.LOST_LAST_ENGINE
        same_rival = _number(old.rival) == _number(new.rival)
        if new.rival and same_rival:
            return Concern.BEHIND_A_RIVAL
        if self.new_flags:
            return Concern.WORRYING
        same_engine = same_rival and _number(old.place) == _number(new.place)
        return Concern.OTHER_KNOBS if same_engine else Concern.OTHER_ENGINE


@dataclass(frozen=True)
class Upgrade:
    """The changes from one cuDNN to the next, by their concern and then by their arithmetic."""

    old: str
    new: str
    changes: tuple[PickChange, ...]


@dataclass(frozen=True)
class Preview:
    """Every cuDNN's picks for the same cases, by the cuDNN's label and in the order given."""

    name: str
    device: DescribedDevice
    picks: dict[str, tuple[Pick, ...]]

    @property
    def latest(self) -> tuple[Pick, ...]:
        """The picks of the cuDNN that was given last."""
        return list(self.picks.values())[-1]

    def share(self, cases: Iterable[Case]) -> float:
        """Returns the share of all the arithmetic that some cases have."""
        return sum(map(_flops, cases)) / self._total_flops

    @cached_property
    def upgrades(self) -> list[Upgrade]:
        """The changes from each cuDNN to the next."""
        upgrades = []
        for old, new in pairwise(self.picks):
            pairs = zip(self.picks[old], self.picks[new], strict=True)
            changes = [
                PickChange(*pair) for pair in pairs if _outcome(pair[0]) != _outcome(pair[1])
            ]
            changes.sort(key=lambda change: (change.concern, -_flops(change.new.case)))
            upgrades.append(Upgrade(old, new, tuple(changes)))
        return upgrades

    @property
    def loses_an_engine(self) -> bool:
        """Whether some case certainly loses its last engine."""
        changes = (change for upgrade in self.upgrades for change in upgrade.changes)
        return any(change.concern is Concern.LOST_LAST_ENGINE for change in changes)

    @property
    def worth_measuring(self) -> list[Case]:
        """The cases whose pick changes or, with a single cuDNN, those that need attention."""
        if not self.upgrades:
            return [pick.case for pick in self.latest if pick.flags]
        changed = {each.new.case for upgrade in self.upgrades for each in upgrade.changes}
        return [pick.case for pick in self.latest if pick.case in changed]

    @cached_property
    def _total_flops(self) -> int:
        return sum(_flops(pick.case) for pick in self.latest)


def previewed_cases(cases: Iterable[Case]) -> list[Case]:
    """Returns each distinct question in a sweep's cases, as a case of the graph API's heuristic."""
    asked = (
        replace(
            case,
            api=Api.GRAPH,
            algorithm=HEURISTIC,
            precision=_nearest_preset(case.precision),
            env=(),
            cache=Cache.WARM,
        )
        for case in cases
    )
    return list({case.id: case for case in asked}.values())


def judge(cases: Iterable[Case], rank: Callable[[Case], Ranking]) -> tuple[Pick, ...]:
    """Returns one cuDNN's picks. It asks about the neighbours of those without Tensor Cores."""
    picks = [Pick(case, rank(case)) for case in cases]
    trusted = all(pick.ranking.complete for pick in picks)
    return tuple(_with_neighbours(replace(pick, trusted=trusted), rank) for pick in picks)


def _with_neighbours(pick: Pick, rank: Callable[[Case], Ranking]) -> Pick:
    """Returns a pick with its neighbours, asking about more edits until some get Tensor Cores."""
    if pick.place and pick.place.uses_tensor_cores:
        return pick
    found: list[Neighbour] = []
    fruitless: list[Neighbour] = []
    edits = [edit for edit in LayerEdit if _edited(pick.case, [edit]) != pick.case]
    for size in range(1, len(edits) + 1):
        for some in combinations(edits, size):
            if LayerEdit.TF32 in some and LayerEdit.FP16 in some:
                continue
            case = _edited(pick.case, some)
            theirs = Pick(case, rank(case), pick.trusted)
            gets_them = theirs.place and theirs.place.uses_tensor_cores
            (found if gets_them else fruitless).append(Neighbour(some, theirs.certain))
        if found:
            break
    return replace(pick, neighbours=tuple(found), fruitless=tuple(fruitless))


def _edited(case: Case, edits: Iterable[LayerEdit]) -> Case:
    """Returns the case after some edits. One that does not apply to it changes nothing."""
    for edit in edits:
        geometry = case.geometry
        if edit is LayerEdit.NHWC:
            case = replace(case, layout=Layout.NHWC)
        elif edit is LayerEdit.TF32 and case.precision == PRESETS["fp32"]:
            case = replace(case, precision=PRESETS["tf32"])
        elif edit is LayerEdit.FP16 and case.precision.storage is not DataType.FP16:
            case = replace(case, precision=PRESETS["fp16"])
        elif edit is LayerEdit.PADDED and geometry.groups == 1:
            images, channels, *sizes = geometry.input
            channels, filters = (n + -n % _CHANNEL_MULTIPLE for n in (channels, geometry.filters))
            padded = replace(geometry, input=(images, channels, *sizes), filters=filters)
            case = replace(case, geometry=padded)
    return case


def _nearest_preset(precision: Precision) -> Precision:
    """Returns the preset with the same types, since the graph API has no math types."""
    if precision.storage is DataType.FP32:
        return PRESETS["fp32" if precision.math is MathType.FMA else "tf32"]
    alike = [each for each in PRESETS.values() if each.storage is precision.storage]
    return next((each for each in alike if each.accumulation is precision.accumulation), alike[0])


def _flops(case: Case) -> int:
    return case.geometry.flops * case.count


def _number(place: RankingPlace | None) -> int | None:
    return place.engine.number if place else None


def _outcome(pick: Pick) -> object:
    return _number(pick.rival), pick.place and pick.place.engine
