"""Words what a replay predicts, and how far it can be trusted, for the terminal and the page."""

from bench.render.numbers import times
from bench.text import counted, elide, in_words
from bench.trace.explanation import (
    ALL,
    DeviceUsage,
    Explanation,
    FindingKind,
    Limit,
    TraceFinding,
    WhatIf,
)
from bench.units import format_moments, format_ns

_LEAST_CHANGE = 0.005  # A replay is no finer than this.
_LIMITS = {Limit.GPU: "the GPU is the limit", Limit.HOST: "the GPU would wait for the host"}


def subject_of(explanation: Explanation) -> DeviceUsage | None:
    """Returns the device whose predictions are shown, which is the one in the verdict."""
    return next(iter(explanation.idlest_first), None) if explanation.has_activity else None


def prediction_of(explanation: Explanation, finding: TraceFinding) -> WhatIf | None:
    """Returns the predicted result of a finding's remedy, if there is one."""
    device = subject_of(explanation)
    return device.replay.of(finding.kind) if device else None


def finding_title(kind: FindingKind) -> str:
    """Returns a kind of finding in words."""
    words = in_words(kind.value).replace("gpu", "GPU")
    return words[0].upper() + words[1:]


def result_sentence(device: DeviceUsage, what_if: WhatIf) -> str:
    """Returns a change and its result, as in `X: a step would go from 80 ms to about 50 ms`."""
    subject, before_ns, after_ns = _times_ns(device, what_if)
    if abs(after_ns - before_ns) <= _LEAST_CHANGE * before_ns:
        alone = "" if what_if.kind == ALL else " by itself"
        return f"{what_if.change}: no gain{alone}, since {_LIMITS[what_if.limit]}."
    if not after_ns:
        return f"{what_if.change}: no GPU work would be left."
    return (
        f"{what_if.change}: {subject} would go from {format_ns(before_ns)} to about "
        f"{format_ns(after_ns)} ({gain(device, what_if)}). After that {_LIMITS[what_if.limit]}."
    )


def gain(device: DeviceUsage, what_if: WhatIf) -> str:
    """Returns a change's result in a few words, such as `1.6× faster`."""
    _, before_ns, after_ns = _times_ns(device, what_if)
    if abs(after_ns - before_ns) <= _LEAST_CHANGE * before_ns:
        return "no gain"
    if after_ns > before_ns:
        return f"{times(after_ns / max(1, before_ns))} slower"
    return f"{times(before_ns / max(1, after_ns))} faster"


def together_sentence(device: DeviceUsage) -> str | None:
    """Returns the result of all remedies together, if there are several."""
    together = device.replay.of(ALL)
    remedies = sum(each.kind in tuple(FindingKind) for each in device.replay.what_if)
    return result_sentence(device, together) if together and remedies > 1 else None


def replay_sentence(explanation: Explanation, device: DeviceUsage) -> str:
    """Returns what the predictions rest on, or why there are none."""
    replay = device.replay
    if not replay.trusted:
        return f"No gain is predicted. {replay.reason}"
    error = abs((replay.span_ns or 0) - (device.span_ns or 0)) / (device.span_ns or 1)
    within = f"is {error:.1%} off the recorded time" if error >= 0.0005 else "is within 0.1%"
    if replay.stretch is None:
        return f"Gains come from a replay, which {within} with nothing changed."
    ends_ns = (replay.stretch.start_ns, replay.stretch.end_ns)
    stretch = " to ".join(format_moments([each - explanation.origin_ns for each in ends_ns]))
    return (
        f"Gains come from a replay of a typical stretch, {stretch}, which {within} with nothing "
        "changed."
    )


def step_sentence(device: DeviceUsage) -> str | None:
    """Returns what a step is in this trace, if it has steps."""
    if (step := device.step) is None:
        return None
    what = f"one '{elide(step.range, 40)}'" if step.range else counted(step.kernels, "kernel")
    return f"A step is {what}; {step.count:,} were timed."


def _times_ns(device: DeviceUsage, what_if: WhatIf) -> tuple[str, int, int]:
    if device.step and what_if.step_ns is not None:
        return "a step", device.step.mean_ns, what_if.step_ns
    return "the trace", device.span_ns or 0, what_if.span_ns
