"""Describes the graph API's engines in plain words, from the numerical notes that cuDNN gives."""

from collections.abc import Iterable, Sequence

from bench.model.candidate import FIND, engine_of, rank_of
from bench.model.figure import Figure
from bench.model.summary import CaseRecord, Resolved
from bench.text import listed
from bench.units import format_ns

PYTORCHS_PICK = "cuDNN's pick under PyTorch's filters"
BENCHMARK_MODE = "torch.backends.cudnn.benchmark = True"
PLANNING_TASKS = {Figure.HEURISTIC: "querying the heuristic", Figure.PLAN: "building the plan"}

_TENSOR_CORE = "TENSOR_CORE"
_TRAITS = {
    _TENSOR_CORE: "Tensor Cores",
    "FFT": "FFT",
    "WINOGRAD": "Winograd",
    "DOWN_CONVERT_INPUTS": "rounded inputs",
    "REDUCED_PRECISION_REDUCTION": "sums at low precision",
    "FULL_PRECISION_MATH": "fp32 made of TF32 operations",
    "NONDETERMINISTIC": "results that vary between runs",
}
# Notes that start so are details, which would hide the ones that matter.
_UNSAID = ("STRICT_NAN_PROP", "WINOGRAD_TILE_")


def engine_kind(notes: Sequence[str]) -> str:
    """Describes an engine by its notes, as in `Tensor Cores, Winograd` or `no Tensor Cores`."""
    lacking = [] if _TENSOR_CORE in notes else ["no Tensor Cores"]
    return ", ".join((*lacking, *_traits(notes)))


def without_knobs(name: str) -> str:
    """Returns `eng28` for `eng28_k2=3`, and any name that is not an engine's as it is."""
    engine = engine_of(name)
    return engine._replace(knobs=()).name if engine else name


def knobs_text(ran: Resolved) -> str:
    """Returns the values of an engine's knobs, such as `k2=3 k3=0`."""
    return " ".join(f"k{knob}={value}" for knob, value in ran.knobs)


def engine_lines(record: CaseRecord) -> list[str]:
    """Returns all that a case recorded about its engine, or nothing if it ran none."""
    ran = record.resolved
    if ran is None or ran.engine is None:
        return []
    lines = [
        f"{without_knobs(ran.engine)}: {engine_kind(ran.notes)}",
        f"knobs: {knobs_text(ran) or 'none'}",
        f"cuDNN's notes: {', '.join(ran.notes) or 'none'}",
    ]
    for figure, task in PLANNING_TASKS.items():
        if (time_ns := record.mean(figure)) is not None:
            lines.append(f"{task} takes {format_ns(time_ns)}")
    return lines


def engine_change(role: str, old: Resolved, new: Resolved) -> str:
    """Says how a role's engine changed, naming the knobs only if nothing else did.

    An example is `cuDNN now picks eng28, without Tensor Cores, in place of eng47`.
    """
    then, now = without_knobs(old.algorithm), without_knobs(new.algorithm)
    if then == now:
        then, now = old.algorithm, new.algorithm
    lost = _traits(note for note in old.notes if note not in new.notes)
    gained = _traits(note for note in new.notes if note not in old.notes)
    clauses = [
        f"{word} {listed(some)}" for word, some in (("without", lost), ("with", gained)) if some
    ]
    aside = f", {' but '.join(clauses)}," if clauses else ""
    opening = "the search now finds" if role == FIND else "cuDNN now picks"
    if rank_of(role):
        opening = f"{role} is now"
    return f"{opening} {now}{aside} in place of {then}"


def _traits(notes: Iterable[str]) -> list[str]:
    """Returns each note in words. One from a later cuDNN keeps its name."""
    return [_TRAITS.get(note, note) for note in notes if not note.startswith(_UNSAID)]
