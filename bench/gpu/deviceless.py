"""Ranks engines for a described GPU, with those that need a real one put back in their places."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from bench.gpu.backend import Descriptor
from bench.gpu.backend_api import Attribute, DescriptorType, HeuristicMode
from bench.gpu.cudnn import Cudnn
from bench.gpu.dropped import DroppedEngine, blames_the_machine, noting_dropped
from bench.gpu.failure import CaseError
from bench.gpu.planner import PYTORCHS_MODES, DeviceProfile, Planner, RankedEngine, objection_to
from bench.model.candidate import Engine
from bench.model.case import Case
from bench.model.ranking import Ranking, RankingPlace
from bench.model.summary import Status


class DevicelessPlanner(Planner):
    """A planner that also accounts for the entries that cuDNN drops."""

    def __init__(self, cudnn: Cudnn, case: Case, profile: DeviceProfile) -> None:
        super().__init__(cudnn, case, profile)
        self._cudnn = cudnn
        self._complete = True
        self._refusals: list[str] = []

    def whole_ranking(self, modes: Sequence[HeuristicMode] = PYTORCHS_MODES) -> Ranking:
        """Returns the ranking under PyTorch's filters. It is empty if cuDNN refuses the case."""
        places: dict[Engine, RankingPlace] = {}
        for mode in modes:
            try:
                entries = list(self._entries_in_order(mode))
            except CaseError as error:
                if error.status is Status.OUT_OF_MEMORY:
                    raise
                refused = error.status is Status.UNSUPPORTED or "BAD_PARAM" in str(error)
                self._complete &= refused and not blames_the_machine(str(error))
                self._refusals.append(str(error))
                continue
            for entry in entries:
                if place := self._place(entry, mode is HeuristicMode.FALLBACK):
                    places.setdefault(place.engine, place)
        return Ranking(tuple(places.values()), self._complete, next(iter(self._refusals), None))

    def _entries_in_order(self, mode: HeuristicMode) -> Iterator[RankedEngine | DroppedEngine]:
        """Yields one list as cuDNN ranked it.

        Asked for k results, cuDNN logs what it dropped on its way to the k-th. So a dropped entry
        lies just before the first result that it is logged for, which a bisection finds.
        """
        heuristic = self._heuristic(self._graph, mode)
        counted = self.backend.count(heuristic, Attribute.ENGINEHEUR_RESULTS)
        returned, dropped = self._first_results(heuristic, counted)
        self._complete &= len(returned) + len(dropped) == counted

        @cache
        def dropped_up_to(result: int) -> int:
            return len(self._first_results(heuristic, result + 1)[1])

        results = range(len(returned))
        position = 0
        for index, entry in enumerate(dropped):
            if entry.may_run(self._case):
                before = bisect_right(results, index, lo=position, key=dropped_up_to)
                if before == len(returned):  # A log that says things only once would look the same.
                    self._complete &= dropped_up_to(counted - 1) == len(dropped)
                yield from self._readable(returned[position:before], mode)
                position = before
            yield entry
        yield from self._readable(returned[position:], mode)

    def _first_results(
        self, heuristic: Descriptor, most: int
    ) -> tuple[list[Descriptor], list[DroppedEngine]]:
        with noting_dropped(self._cudnn) as dropped:
            returned = self.backend.read_descriptors(
                heuristic, Attribute.ENGINEHEUR_RESULTS, DescriptorType.ENGINECFG, most
            )
        self.backend.forget_refusals()
        return returned, dropped

    def _readable(self, returned: list[Descriptor], mode: HeuristicMode) -> Iterator[RankedEngine]:
        return filter(None, (self._entry(each, mode) for each in returned))

    def _place(self, entry: RankedEngine | DroppedEngine, fallback: bool) -> RankingPlace | None:
        """Returns an entry's place, or None if a real GPU would pass it over too."""
        if isinstance(entry, DroppedEngine):
            if entry.number < 0:
                return None  # It is a placeholder.
            if not entry.may_run(self._case):
                return self._rule_out(f"eng{entry.number}: {entry.reason}")
            engine, notes = Engine(entry.number), self._notes_if_known(Engine(entry.number))
        else:
            engine, notes = entry.engine, entry.notes
        if objection := objection_to(notes, self._case):
            return self._rule_out(f"{engine.name} {objection}")
        if isinstance(entry, RankedEngine):
            try:
                return RankingPlace(engine, notes, self.plan(engine).workspace_bytes, fallback)
            except CaseError as error:
                if not DroppedEngine(engine.number, str(error)).may_run(self._case):
                    return self._rule_out(str(error))
        return RankingPlace(engine, notes, None, fallback)

    def _notes_if_known(self, engine: Engine) -> tuple[str, ...]:
        with suppress(CaseError):
            return self.notes(engine)
        return ()

    def _rule_out(self, reason: str) -> RankingPlace | None:
        self._refusals.append(reason)
        return None
