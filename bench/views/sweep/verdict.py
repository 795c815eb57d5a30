"""Puts the conclusion about one group into plain words."""

from bench.analysis.choice import Choice, HeuristicCost
from bench.analysis.groups import Entry, Group, partition
from bench.analysis.idle import Bound, LossKind
from bench.model.axes import Cache
from bench.model.figure import Figure
from bench.model.summary import Status
from bench.render.document import Paragraph, Role
from bench.render.numbers import bytes_rounded_up, percent
from bench.text import listed, plural
from bench.units import format_ns
from bench.views.engines import engine_kind
from bench.views.names import algorithm_name, chosen_algorithm, doubt_text, workspace_text
from bench.views.sweep.idle import clocks, no_idle_time

_MOST_NAMES = 3


def verdict(group: Group, choice: Choice | None) -> Paragraph:
    """Says what to use, how much workspace is enough, and whether the loop is host-bound."""
    if choice is None:
        return Paragraph(f"No recommendation: {_why_none(group)}.", Role.WARNING)
    sentences = (_use(choice), _doubt(choice), _workspace(group, choice), _bound(choice.best))
    return Paragraph(" ".join(filter(None, sentences)), Role.STRONG)


def comparisons(group: Group, choice: Choice | None) -> list[str]:
    """Says what else the ranking shows: the winner behind the gate, and the heuristic's cost."""
    if choice is None:
        return []
    lines = []
    winner, best = choice.queued_winner, choice.best
    if winner and winner.queued and best.queued:
        lines.append(
            f"At the GPU's own pace {algorithm_name(winner)} wins instead: "
            f"{format_ns(winner.queued.mean)} queued against {format_ns(best.queued.mean)}."
        )
    for outcome, costs in partition(choice.heuristic_costs, _heuristic_outcome).items():
        limits = [cost.pick.record.workspace for cost in costs]
        noun = plural(len(limits), "limit")
        where = "" if limits == group.limits else f" at {noun} {listed(limits)}"
        lines.append(f"Trusting cuDNN's heuristic{where} {outcome}.")
    return lines


def _why_none(group: Group) -> str:
    if any(entry.record.status is Status.PENDING for entry in group.entries):
        return "its cases have not finished"
    if any(entry.ok for entry in group.entries):
        return "no free-running time was measured"
    return "no case ended as ok"


def _use(choice: Choice) -> str:
    best = choice.best
    assert best.stream is not None
    name = chosen_algorithm(choice)
    if best.ran.engine:
        name += f" ({engine_kind(best.ran.notes)})"
    if choice.best_bytes is not None:
        name += f" with {workspace_text(choice.best_bytes)}"
    pace = f"{format_ns(best.stream.mean)} per iteration"
    if best.stream.noisy:
        pace += f", but noisy (±{percent(best.stream.relative_noise)})"
    others = [tie for tie in choice.ties if tie.ran != best.ran]
    if tied := [tie.ran.algorithm for tie in others if tie.ran.algorithm != best.ran.algorithm]:
        pace += f", tied with {listed(tied, most=_MOST_NAMES)}"
    if any(tie.ran.algorithm == best.ran.algorithm for tie in others):
        pace += ". The math type makes no difference"
    return f"Use {name}: {pace}."


def _doubt(choice: Choice) -> str:
    return "" if choice.certain else f"This choice is uncertain: {doubt_text(choice)}."


def _workspace(group: Group, choice: Choice) -> str:
    if choice.enough_bytes is None:
        return ""
    if group.limits == ["0"]:
        return "No limit above 0 was tried."
    size = bytes_rounded_up(choice.enough_bytes)
    if choice.leanest.ran != choice.best.ran and choice.enough_bytes != choice.best_bytes:
        needs = f"only {size}" if choice.enough_bytes else "no workspace"
        text = f"{algorithm_name(choice.leanest)} is as fast, and needs {needs}"
    elif choice.enough_bytes:
        text = f"More than {size} gains nothing"
    else:
        text = "Workspace gains nothing"
    if untried := group.never_fit:
        return f"{text}, though {listed(untried, most=_MOST_NAMES)} did not fit any limit."
    return f"{text}."


def _cold(best: Entry) -> str:
    flush_ns = best.record.mean(Figure.FLUSH)
    took = f" ({format_ns(flush_ns)})" if flush_ns else ""
    return (
        f"Each iteration is timed between two events of its own, after a flush of L2{took} that "
        "no figure includes. The host works ahead meanwhile, so only cache: warm shows whether "
        "it is host-bound."
    )


def _bound(best: Entry) -> str:
    if best.record.cache is Cache.COLD:
        return _cold(best)
    lost = best.lost
    amount = f"{format_ns(lost.lost_ns)} ({percent(lost.share)})"
    opening = (
        "It is mostly GPU-bound" if lost.bound is Bound.GPU else "What sets its pace is unclear"
    )
    match lost.kind:
        case LossKind.NOT_MEASURED:
            return f"{opening}: the queued pass is missing."
        case LossKind.NONE_SEEN:
            return f"It is GPU-bound, with {no_idle_time(lost)}."
        case LossKind.HOST_BOUND:
            return f"It is host-bound: the GPU idles {amount} per iteration.{_graph(best)}"
        case LossKind.HOST:
            return f"{opening}: the GPU idles {amount} per iteration, waiting for the host."
        case LossKind.NOISY:
            return (
                f"{opening}: it loses {amount} on average, but repeats disagree by "
                f"±{format_ns(lost.noise_ns)}. Run more repeats on a quiet machine."
            )
        case LossKind.CLOCKS_DIFFER:
            stream, queued = clocks(best.record)
            return (
                f"{opening}: it loses {amount}, but the GPU ran at {stream} MHz free and "
                f"{queued} MHz queued, so that may not be idle time. Lock the clocks, and run "
                "again."
            )
        case LossKind.CLOCKS_UNKNOWN:
            return (
                f"{opening}: it loses {amount}, which may not be idle time, since a GPU clock is "
                "unknown."
            )
        case LossKind.UNEXPLAINED:
            return f"{opening}: it loses {amount}, which the host's own timing does not explain."


def _graph(best: Entry) -> str:
    if best.graph and best.faster_as_graph:
        return f" As a CUDA graph it takes {format_ns(best.graph.mean)}."
    return ""


def _heuristic_outcome(cost: HeuristicCost) -> str:
    pick = algorithm_name(cost.pick)
    if not cost.excess:
        return f"costs nothing measurable: it picks {pick}"
    return f"costs {percent(cost.excess)}: it picks {pick} over {algorithm_name(cost.rival)}"
