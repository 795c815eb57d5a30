"""Says what to know before reading a run's tables: the machine, any warnings, and the key."""

from collections import Counter

from bench.model.summary import FAULTS, NO_TRACE, Status, Summary
from bench.render.document import Block, Bullets, Heading, Paragraph, Role
from bench.text import counted, listed
from bench.views.names import apis_of, machine_line, scope, status_name

_BOARDS_NAMED = 12  # of those that shared a split sweep

_SIMULATED = (
    "Every number here is simulated. They follow from the simulator's assumptions (its Orin is a "
    "hypothesis) and are not evidence about any GPU."
)
_KEY = (
    "Marks: * best, = tied with it, ? a noisy time (± over 10%) or an uncertain choice.",
    "A dash stands for a figure that was not measured.",
    "stream: one free-running iteration, which decides the ranking. ±: its 95% interval.",
    "queued: the same at the GPU's own pace. graph: as a CUDA graph. host: the time in its calls.",
    "conv: one convolution. needs: its workspace. error: relative RMS. lost: stream − queued.",
    "device gaps: between an iteration's queued launches, with an empty event pair for each.",
    "gap p50, p99, max: the wait for one launch, running free with events.",
)
_TRACED_KEY = (
    "between, inside: an iteration's true gaps between calls and within one, under CUPTI.",
    "share: of the call's kernel time. tracing adds: traced iteration − stream (? one long gap).",
)
_UNTRACED_KEY = "Gaps inside a cuDNN call are not measured."


def preamble(summary: Summary) -> list[Block]:
    """Returns the title, the facts of the run, and then its warnings."""
    blocks: list[Block] = [
        Heading(run_title(summary), level=1),
        Bullets([Paragraph(fact) for fact in run_facts(summary)]),
    ]
    if summary.simulated:
        blocks.append(Paragraph(_SIMULATED, Role.WARNING))
    return blocks + run_warnings(summary)


def run_title(summary: Summary) -> str:
    """Returns the run's name and label, such as `Sweep orin: before the upgrade`."""
    name = summary.config.get("name")
    title = f"Sweep {name}" if name else "Sweep"
    return f"{title}: {summary.label}" if summary.label else title


def run_facts(summary: Summary) -> list[str]:
    """Returns lines on the machine, the date, how the cases ended, and what was measured."""
    facts = _machine(summary), _occasion(summary), _tally(summary), scope(apis_of(summary))
    return list(filter(None, facts))


def key(summary: Summary) -> Block:
    """Returns the list that explains the tables' marks and columns."""
    lines = list(_KEY)
    if any(record.trace for record in summary.cases):
        lines += _TRACED_KEY
    elif not any(note.startswith(NO_TRACE) for note in summary.notes):
        lines.append(_UNTRACED_KEY)
    return Bullets([Paragraph(line, Role.MUTED) for line in lines])


def _machine(summary: Summary) -> str:
    environment = summary.environment
    if summary.cudnns:
        environment = environment | {"cudnn": " and ".join(summary.cudnns)}
    return machine_line(environment)


def _occasion(summary: Summary) -> str:
    board = None if summary.board == summary.environment.get("device") else summary.board
    overrides = " ".join(f"--set {each}" for each in summary.overrides)
    sharers = dict.fromkeys(record.timed_on for record in summary.cases if record.timed_on)
    values = (
        ("Started", summary.started),
        ("Board", board),
        ("Timed on", listed(sharers, most=_BOARDS_NAMED) if sharers else None),
        ("Run with", overrides),
    )
    return " ".join(f"{name} {value}." for name, value in values if value)


def _tally(summary: Summary) -> str:
    counts = Counter(record.status for record in summary.cases)
    parts = [f"{counts[status]:,} {status_name(status)}" for status in Status if counts[status]]
    total = counted(len(summary.cases), "case")
    return f"{total}: {', '.join(parts)}." if parts else f"{total}."


def run_warnings(summary: Summary) -> list[Paragraph]:
    """Returns a warning for everything that makes the run less trustworthy."""
    warnings = list(summary.warnings)
    if not summary.complete:
        warnings.insert(
            0,
            "this run is unfinished. Cases and repeats are missing, so the ranking may change. "
            "Complete it with sweep --resume.",
        )
    if summary.quick:
        warnings.append(
            "this run was quick. It dropped clear losers early and measured only what a choice "
            "needs, so it makes a poor baseline."
        )
    if single := sum(len(record.repeats) == 1 and not summary.quick for record in summary.cases):
        warnings.append(
            f"noise is unknown for {counted(single, 'case')} with only one repeat. "
            "To know it, add --set repeats=3."
        )
    if killed := len(summary.killed_cases):
        warnings.append(
            f"a signal from outside ended {counted(killed, 'case')}, which sweep --resume retries."
        )
    if faults := sum(record.status in FAULTS for record in summary.cases):
        warnings.append(
            f"{counted(faults, 'case')} ended as wrong, failed, crashed or timeout, and cannot win."
        )
    return [Paragraph(f"Warning: {warning}", Role.WARNING) for warning in warnings]
