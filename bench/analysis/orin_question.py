"""Answers the Orin question from a ladder: where each of two algorithms idles, and which wins."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.analysis.contest import steady_ns, surely_slower
from bench.analysis.groups import Entry, Group, fastest
from bench.analysis.idle import Bound
from bench.analysis.ladders import Ladder
from bench.model.axes import Cache
from bench.model.candidate import Candidate

ALGORITHMS = (Candidate("IMPLICIT_GEMM"), Candidate("IMPLICIT_PRECOMP_GEMM"))


@dataclass(frozen=True)
class Duel:
    """The two algorithms at one shape, each at its fastest limit."""

    rung: Group
    entries: dict[Candidate, Entry]

    @property
    def winner(self) -> Candidate | None:
        """The algorithm that is surely faster when running free, if either is."""
        faster, slower = sorted(ALGORITHMS, key=lambda name: steady_ns(self.entries[name]))
        return faster if surely_slower(self.entries[slower], self.entries[faster]) else None

    @property
    def speed_up(self) -> float:
        """How many times faster the faster algorithm is."""
        times_ns = [steady_ns(entry) for entry in self.entries.values()]
        return max(times_ns) / min(times_ns)

    @property
    def idle_difference(self) -> float:
        """The difference between the shares of time that the two algorithms lose."""
        one, other = (entry.lost.share for entry in self.entries.values())
        return abs(one - other)


@dataclass(frozen=True)
class OrinAnswer:
    """The duels of one ladder, from least work to most."""

    duels: tuple[Duel, ...]

    def where(self, algorithm: Candidate, bound: Bound) -> list[Duel]:
        """Returns the duels in which that side sets the algorithm's pace."""
        return [duel for duel in self.duels if duel.entries[algorithm].lost.bound is bound]

    def most_idle(self, algorithm: Candidate) -> Duel:
        """Returns the duel in which an algorithm idles most. It must be host-bound in some."""
        idle = self.where(algorithm, Bound.HOST)
        return max(idle, key=lambda duel: duel.entries[algorithm].lost.share)

    def won_by(self, algorithm: Candidate | None) -> list[Duel]:
        """Returns the duels that an algorithm wins, or with None those that neither does."""
        return [duel for duel in self.duels if duel.winner == algorithm]

    @property
    def starkest(self) -> Duel:
        """The duel in which the idle times differ most, which is the one to diagnose."""
        return max(self.duels, key=lambda duel: duel.idle_difference)


def orin_answer(ladders: Iterable[Ladder]) -> OrinAnswer | None:
    """Returns the answer of the ladder with most shapes and steps, or None if none has both."""
    warm = (ladder for ladder in ladders if ladder.rungs[0].setting.cache is Cache.WARM)
    found = [duels for ladder in warm if len(duels := _duels(ladder)) > 1]
    if not found:
        return None
    return OrinAnswer(max(found, key=lambda each: (len(each), len(each[0].rung.setting.sequence))))


def _duels(ladder: Ladder) -> tuple[Duel, ...]:
    duels = []
    for rung in ladder.rungs:
        timed = [[e for e in rung.times if e.record.algorithm == name] for name in ALGORITHMS]
        if all(timed):
            duels.append(Duel(rung, dict(zip(ALGORITHMS, map(fastest, timed), strict=True))))
    return tuple(duels)
