"""Holds the result of a sweep: its groups, the choice for each, and what they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bench.analysis.choice import Choice, choose
from bench.analysis.contrasts import GroupContrast, contrasts
from bench.analysis.energy import rails_read
from bench.analysis.groups import Entry, Group, group_cases, timed_entries
from bench.analysis.ladders import Ladder, ladders
from bench.analysis.network.formats import FormatRanking, rank_formats
from bench.analysis.network.heuristic import heuristic_excess
from bench.analysis.network.pytorch import PytorchAnswer, pytorch_answer
from bench.analysis.network.totals import Network, networks, weighted_total
from bench.analysis.observed import Observation, observations
from bench.analysis.orin_question import OrinAnswer, orin_answer
from bench.analysis.roofline import PeakShare, peak_share
from bench.model.axes import Cache
from bench.model.candidate import Api
from bench.model.energy import Supply, widest_supply
from bench.model.summary import Summary


@dataclass(frozen=True, eq=False)
class SweepResult:
    """Everything that follows from a run's summary. Every view of a sweep is given one.

    Each part is worked out when it is first used, so the summary must not change afterwards.
    """

    summary: Summary

    @cached_property
    def groups(self) -> list[Group]:
        """The sets of cases that can be ranked against each other, in the summary's order."""
        return group_cases(self.summary.cases)

    @cached_property
    def ladders(self) -> list[Ladder]:
        """The groups of each layer and setting, with their cliffs and crossovers."""
        return ladders(self.groups)

    @cached_property
    def choices(self) -> Mapping[Group, Choice | None]:
        """What to use in each group, ladder by ladder. A group with no sound time has None."""
        return {rung: choose(rung) for ladder in self.ladders for rung in ladder.rungs}

    @cached_property
    def networks(self) -> list[Network]:
        """The totals over all layers, for each setting and batch size."""
        return networks(self.choices)

    @cached_property
    def main_network(self) -> Network | None:
        """The network that the answer is about: the first of those with most layers, if several.

        The graph API comes before the legacy one, since frameworks use it.
        """

        def weight(network: Network) -> tuple[int, bool]:
            return len(network.layers), network.variant.shared.api is Api.GRAPH

        found = max(self.networks, key=weight, default=None)
        return found if found and len(found.layers) > 1 else None

    @cached_property
    def heaviest_first(self) -> dict[Group, Choice]:
        """The choices of the main network, or else of the whole run, by their time × count."""
        if self.main_network:
            return {layer.group: layer.choice for layer in self.main_network.layers}
        made = [(group, choice) for group, choice in self.choices.items() if choice]
        return dict(sorted(made, key=lambda pair: -weighted_total([pair[1].best]).mean))

    @cached_property
    def formats(self) -> FormatRanking | None:
        """The precisions and layouts ranked on the main network, or else on the heaviest layer."""
        if self.main_network and (ranking := rank_formats(self.heaviest_first, self.choices)):
            return ranking
        formats = {(group.setting.precision, group.setting.layout) for group in self.choices}
        if len(formats) == 1:
            return None
        return rank_formats(list(self.heaviest_first)[:1], self.choices)

    @cached_property
    def orin_answer(self) -> OrinAnswer | None:
        """The answer to the Orin question, if a ladder timed both of its algorithms."""
        return orin_answer(self.ladders)

    @cached_property
    def pytorch_answer(self) -> PytorchAnswer | None:
        """What a PyTorch user could gain, if the run timed `heuristic` on the graph API."""
        return pytorch_answer(self.networks, self.choices)

    @cached_property
    def observations(self) -> Mapping[Group, Observation]:
        """The groups whose time in the user's own program is known, each beside its best."""
        return observations(self.choices)

    @cached_property
    def rails(self) -> list[str]:
        """The rails whose power was read. A run with no energy has none."""
        return rails_read(self.summary.cases)

    @cached_property
    def supply(self) -> Supply | None:
        """The rails that the run's energy is stated for, if any is known to feed the GPU."""
        return widest_supply(self.rails)

    @cached_property
    def peak_shares(self) -> Mapping[Group, PeakShare]:
        """How near each choice comes to the measured peaks. A run with no peaks has none."""
        made = ((group, choice.best) for group, choice in self.choices.items() if choice)
        return {group: share for group, best in made if (share := peak_share(best, self.summary))}

    def heuristic_excess(self, group: Group) -> float | None:
        """Returns what cuDNN's own pick costs in a group, or None if it was not timed."""
        choice = self.choices[group]
        return heuristic_excess(group, choice) if choice else None

    @cached_property
    def contrasts(self) -> list[GroupContrast]:
        """The pairs of groups that do the same work in two ways."""
        return contrasts(list(self.choices))

    @cached_property
    def unavoidable_cliffs(self) -> set[Group]:
        """The shapes that are a cliff even with their best algorithm."""
        found = (cliff for ladder in self.ladders for cliff in ladder.cliffs)
        return {cliff.slow for cliff in found if cliff.algorithm is None}

    @cached_property
    def spotlight(self) -> Group | None:
        """The group to show first: the one that takes most time, where a choice matters most.

        Groups with few algorithms to compare come later. A cold group has no idle profile, so it
        comes last.
        """
        bests = {group: pair[0] for group in self.choices if (pair := contrasting_pair(group))}

        def weight(group: Group) -> tuple[bool, int, float]:
            best = bests[group]
            rivals = len({entry.ran for entry in group.entries if entry.record.repeats})
            time_ns = best.record.count * best.stream.mean if best.stream else 0.0
            return group.setting.cache is Cache.WARM, min(rivals, 3), time_ns

        return max(bests, key=weight, default=None)


def contrasting_pair(group: Group) -> list[Entry]:
    """Returns a group's fastest case, and the rival whose idle time differs most from it.

    A group with fewer than two measured algorithms gives fewer cases.
    """
    timed = timed_entries(group, every_pick=True)
    named = [entry for entry in timed if not entry.delegated]
    timed = named if len(named) > 1 else timed
    if len(timed) < 2:
        return timed
    best, *others = timed
    return [best, max(others, key=lambda entry: (entry.ok, _idle_difference(best, entry)))]


def _idle_difference(one: Entry, other: Entry) -> float:
    """Counts the difference in steps of 5%, so that the faster of two like cases comes first."""
    return round(20 * abs(one.lost.share - other.lost.share))
