"""Lays a preview out as a document, for one screen or in full."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bench.analysis.preview import Concern, Flag, Pick, PickChange, Preview, Upgrade
from bench.model.case import Case
from bench.render.document import (
    Bullets,
    Cell,
    Column,
    Document,
    Heading,
    NextStep,
    Paragraph,
    Role,
    Table,
    text_columns,
)
from bench.render.numbers import bytes_rounded_up, percent
from bench.render.screen import Part, closing, elastic_list, elastic_table, fit
from bench.text import counted, elide, listed
from bench.views.preview import wording

_NO_VERDICT = (
    "An upgrade often changes half of the picks harmlessly, so this is a reason to measure."
)
_NAMES_ON_A_SCREEN = 2
_LONGEST_TITLE = 300


class PreviewReport:
    """The parts that a preview's screen, its full text and its page are made of."""

    def __init__(self, preview: Preview) -> None:
        self._preview = preview
        self.names = wording.case_names(preview)

    def screen(self, steps: Sequence[NextStep], lines: int) -> Document:
        """Returns the answer in at most so many lines."""
        preview = self._preview
        parts: list[Part] = [
            Heading(elide(wording.title(preview), _LONGEST_TITLE), level=1),
            replace(elastic_list(Bullets(self.answer()), "line", least=4), urgent=True),
        ]
        parts += (
            elastic_table(self.changes(each), "change") for each in preview.upgrades if each.changes
        )
        parts.append(elastic_list(self.attention(_NAMES_ON_A_SCREEN), "remark", least=3))
        if not preview.upgrades:
            parts.append(elastic_table(self.picks(list(preview.picks)[-1]), "case"))
        parts += [Paragraph(wording.limits(preview), Role.MUTED), *closing(steps)]
        return fit(parts, lines)

    def whole(self) -> Document:
        """Returns every change, remark and pick."""
        preview = self._preview
        attention = self.attention()
        return [
            Heading(wording.title(preview), level=1),
            Bullets(self.answer()),
            *(self.changes(each, knobs=True) for each in preview.upgrades if each.changes),
            *([attention] if attention.items else []),
            *(self.picks(label, knobs=True) for label in preview.picks),
            Paragraph(wording.limits(preview), Role.MUTED),
        ]

    def answer(self) -> list[Paragraph]:
        """Returns the sentences that sum up each upgrade, and then the last cuDNN's picks."""
        preview = self._preview
        sentences = [Paragraph(text, Role.WARNING) for text in wording.doubts(preview)]
        sentences += map(self._upgrade_summary, preview.upgrades)
        if any(upgrade.changes for upgrade in preview.upgrades):
            sentences.append(Paragraph(_NO_VERDICT))
        return [*sentences, self._picks_summary()]

    def changes(self, upgrade: Upgrade, *, knobs: bool = False) -> Table:
        """Returns an upgrade's changes, the worrying ones first and then by their arithmetic."""
        columns = [
            *text_columns("layer"),
            Column("share"),
            *text_columns(upgrade.old, upgrade.new, "change"),
        ]
        rows = [
            [
                *self._leading_cells(change.new.case),
                Cell(wording.pick_name(change.old, knobs=knobs)),
                Cell(wording.pick_name(change.new, knobs=knobs)),
                Cell(wording.change_text(change), wording.CONCERNS[change.concern][1]),
            ]
            for change in upgrade.changes
        ]
        return Table("", columns, rows)

    def attention(self, most_names: int | None = None) -> Bullets:
        """Returns a remark for each set of cases with the same trouble, the gravest first."""
        alike: dict[str, list[Pick]] = defaultdict(list)
        for pick in self._by_share(self._preview.latest):
            if pick.flags:
                alike[wording.attention(pick)].append(pick)
        remarks = []
        for text, picks in sorted(alike.items(), key=lambda pair: _gravity(pair[1][0])):
            names = listed((self.names[pick.case] for pick in picks), most=most_names)
            role = Role.BAD if picks[0].place is None else Role.WARNING
            remarks.append(Paragraph(f"{names} ({self._share(picks)}): {text}", role))
        return Bullets(remarks)

    def picks(self, label: str, *, knobs: bool = False) -> Table:
        """Returns one cuDNN's picks, those with the most arithmetic first."""
        rows = []
        for pick in self._by_share(self._preview.picks[label]):
            size_bytes = pick.place.workspace_bytes if pick.place else None
            rows.append(
                [
                    *self._leading_cells(pick.case),
                    Cell(wording.pick_name(pick, knobs=knobs)),
                    Cell(wording.pick_kind(pick), Role.WARNING if pick.flags else Role.PLAIN),
                    Cell(bytes_rounded_up(size_bytes), order=size_bytes),
                ]
            )
        columns = [
            *text_columns("layer"),
            Column("share"),
            *text_columns("pick", "kind"),
            Column("workspace"),
        ]
        return Table(f"cuDNN {label}" if self._preview.upgrades else "", columns, rows)

    def _upgrade_summary(self, upgrade: Upgrade) -> Paragraph:
        span, total = f"From {upgrade.old} to {upgrade.new}", len(self._preview.latest)
        if not upgrade.changes:
            return Paragraph(f"{span}, no pick changes.", Role.STRONG)
        text = (
            f"{span}, the pick changes for {len(upgrade.changes):,} of {counted(total, 'case')}, "
            f"with {self._share([each.new for each in upgrade.changes])} of the arithmetic."
        )
        lost = _of_concern(upgrade.changes, Concern.LOST_LAST_ENGINE)
        if lost:
            text += f" No engine is left for {len(lost):,} ({self._share(lost)})."
        if worrying := _of_concern(upgrade.changes, Concern.WORRYING):
            verb = "is" if len(worrying) == 1 else "are"
            text += f" {len(worrying):,} ({self._share(worrying)}) {verb} worrying."
        elif not lost:
            text += " None is worrying."
        return Paragraph(text, Role.BAD if lost else Role.STRONG)

    def _picks_summary(self) -> Paragraph:
        label, picks = list(self._preview.picks.items())[-1]
        fast = [pick for pick in picks if pick.place and pick.place.uses_tensor_cores]
        flagged = sum(bool(pick.flags) for pick in picks)
        certain = sum(pick.certain for pick in picks)
        verb = "uses" if 1 in (len(fast), len(picks)) else "use"
        return Paragraph(
            f"In {label}, {len(fast):,} of {counted(len(picks), 'pick')} {verb} Tensor Cores, "
            f"with {self._share(fast)} of the arithmetic. "
            f"{certain or 'None'} {'are' if certain > 1 else 'is'} certain, and "
            f"{flagged or 'none'} {'need' if flagged > 1 else 'needs'} attention.",
            Role.PLAIN if self._preview.upgrades else Role.STRONG,
        )

    def _leading_cells(self, case: Case) -> list[Cell]:
        share = self._preview.share([case])
        return [Cell(self.names[case]), Cell(percent(share), order=share)]

    def _share(self, picks: Sequence[Pick]) -> str:
        return percent(self._preview.share(pick.case for pick in picks))

    def _by_share(self, picks: Sequence[Pick]) -> list[Pick]:
        return sorted(picks, key=lambda pick: -self._preview.share([pick.case]))


def _of_concern(changes: Sequence[PickChange], concern: Concern) -> list[Pick]:
    return [change.new for change in changes if change.concern is concern]


def _gravity(pick: Pick) -> tuple[bool, int]:
    return pick.rival is not None, list(Flag).index(pick.flags[0])
