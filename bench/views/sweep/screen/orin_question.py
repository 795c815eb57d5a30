"""Words the answer to the Orin question, for a run that timed both of its algorithms."""

from collections.abc import Mapping, Sequence

from bench.analysis.groups import Group
from bench.analysis.idle import Bound
from bench.analysis.orin_question import ALGORITHMS, Duel, OrinAnswer
from bench.analysis.sweep import SweepResult
from bench.model.candidate import Candidate
from bench.render.document import Lines, Paragraph, Role
from bench.render.numbers import percent, times
from bench.render.screen import Elastic, Part
from bench.text import counted, listed
from bench.units import format_ns
from bench.views.names import setting_name, shape_names
from bench.views.sweep.screen.answer import short


def orin_section(result: SweepResult) -> list[Part]:
    """Returns where each algorithm starts to idle, by how much, and which is faster regardless."""
    answer = result.orin_answer
    if answer is None:
        return []
    shapes, rung = shape_names(result), answer.duels[0].rung
    question = (
        f"Where does the GPU idle? {short(rung.layer)} at {counted(len(answer.duels), 'shape')} "
        f"({short(setting_name(rung.setting), 80)}):"
    )
    sentences = [*(_idling(answer, name, shapes) for name in ALGORITHMS), _race(answer, shapes)]
    lines = Lines([Paragraph(question, Role.STRONG), *map(Paragraph, sentences)])
    return [Elastic(lambda shown: [lines] if shown else [], count=1)]


def _idling(answer: OrinAnswer, algorithm: Candidate, shapes: Mapping[Group, str]) -> str:
    def amount(duel: Duel) -> str:
        lost = duel.entries[algorithm].lost
        return f"{format_ns(lost.lost_ns)} ({percent(lost.share)})"

    idle, unclear = answer.where(algorithm, Bound.HOST), answer.where(algorithm, Bound.UNCLEAR)
    if len(unclear) == len(answer.duels):
        return f"Whether {algorithm} idles is unclear at every shape."
    if idle:
        start, worst = idle[-1], answer.most_idle(algorithm)
        text = (
            f"{algorithm} idles {_places(idle, answer, shapes)}, waiting for the host: "
            f"{amount(start)} of each iteration at {shapes[start.rung]}"
        )
        text += "." if worst is start else f", and {amount(worst)} at {shapes[worst.rung]}."
    else:
        text = f"{algorithm} keeps the GPU busy at every {'other ' if unclear else ''}shape."
    return f"{text} It is unclear {_places(unclear, answer, shapes)}." if unclear else text


def _race(answer: OrinAnswer, shapes: Mapping[Group, str]) -> str:
    clauses = [
        f"{name} is faster {_places(won, answer, shapes)} "
        f"({'up to ' if len(won) > 1 else ''}{times(max(duel.speed_up for duel in won))})"
        for name in ALGORITHMS
        if (won := answer.won_by(name))
    ]
    if level := answer.won_by(None):
        clauses.append(f"they are within noise {_places(level, answer, shapes)}")
    return f"Idle or not, {'; '.join(clauses)}."


def _places(some: Sequence[Duel], answer: OrinAnswer, shapes: Mapping[Group, str]) -> str:
    """Names some of the ladder's shapes, as a range if they are one of its ends."""
    names = [shapes[duel.rung] for duel in some]
    ladder = [shapes[duel.rung] for duel in answer.duels]
    if names == ladder:
        return "at every shape"
    if len(names) > 1 and names == ladder[: len(names)]:
        return f"up to {names[-1]}"
    if len(names) > 1 and names == ladder[-len(names) :]:
        return f"from {names[0]} up"
    return f"at {listed(names, most=2)}"
