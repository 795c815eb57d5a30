"""A known wait on the host before each launch of a kernel of known length."""

from dataclasses import dataclass

import numpy as np

from bench.analysis.idle import LossKind
from bench.model.summary import Pass
from bench.worker.figures import PassBlocks
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.planted import Measured, Planter, figure, open_planter

_KERNEL_NS = 200_000
_DELAYS_NS = (0, 100_000, 400_000, 1_000_000)  # the second hides behind the kernel
_TOLERANCE, _TOLERANCE_NS = 0.03, 10_000
_GPU_TOLERANCE_NS = 0.03 * _KERNEL_NS
_CALM_NS = 5000
_TRIES = 5
_HOST_PASSES = (Pass.STREAM, Pass.QUEUED, Pass.STREAM_LAUNCHES)
_CLOCK_KINDS = (LossKind.CLOCKS_DIFFER, LossKind.CLOCKS_UNKNOWN)


@dataclass(frozen=True)
class HostPace:
    """The host's side of one pass, per iteration."""

    launch_ns: float  # the usual cost of everything but the delay
    disturbed_ns: float  # what the operating system, or a rare slow call, added to the usual
    # A pause just before a block leaves no stamp, and costs the overlap with one kernel.
    unseen_ns: float

    @property
    def excused_ns(self) -> float:
        """The most that the host can have added to a figure."""
        return self.disturbed_ns + self.unseen_ns


def run(findings: Findings, scale: Scale) -> None:
    """The GPU's figures must not move, and the host's must move by what was planted."""
    with open_planter(scale) as planter:
        plain = None
        for delay_ns in _DELAYS_NS:
            measured = _calmest(planter, delay_ns)
            plain = plain or measured
            for name in ("conv_ns", "queued_ns") if delay_ns else ():
                now_ns, was_ns = (figure(getattr(each.repeat, name)) for each in (measured, plain))
                findings.expect(
                    abs(now_ns - was_ns) <= _GPU_TOLERANCE_NS,
                    f"{delay_ns} ns delay: {name} is {now_ns:.0f}, and {was_ns:.0f} without it",
                )
            mark = findings.mark()
            judge_host(findings, measured, delay_ns)
            # A pause inside the call that records a block's start leaves no stamp, and is rare.
            if findings.withdraw_failures(mark):
                judge_host(findings, _calmest(planter, delay_ns), delay_ns)


def judge_host(findings: Findings, measured: Measured, delay_ns: int) -> None:
    """Holds the host's figures, and the verdict on them, against the planted delay."""
    repeat, lost = measured.repeat, measured.lost
    stream, queued, launches = (
        _host_pace(measured.gathered[name], delay_ns) for name in _HOST_PASSES
    )
    tolerance_ns = max(_TOLERANCE * delay_ns, _TOLERANCE_NS)

    def expect(name: str, value_ns: float, planted_ns: float, pace: HostPace) -> None:
        error_ns = value_ns - planted_ns
        explained = 0 < error_ns <= tolerance_ns + pace.excused_ns
        findings.expect(
            abs(error_ns) <= tolerance_ns,
            f"{delay_ns} ns delay: {name} is {value_ns:.0f}, "
            f"for {planted_ns:.0f} give or take {tolerance_ns:.0f}",
            "a disturbed host can explain it" if explained else None,
        )

    idle_ns = max(0.0, delay_ns + stream.launch_ns - figure(repeat.queued_ns))
    expect("host_ns", figure(repeat.host_ns), delay_ns + queued.launch_ns, queued)
    expect("the time lost", lost.lost_ns, idle_ns, stream)
    if delay_ns > _KERNEL_NS:
        # Events split the wait between stalls and gaps. The delay's own bracket holds most of it.
        stall_ns = figure(repeat.stall_ns)
        least_ns = 0.75 * (delay_ns - _KERNEL_NS)
        most_ns = delay_ns + launches.launch_ns - _KERNEL_NS + tolerance_ns
        if stall_ns < least_ns:
            disturbed = launches.disturbed_ns > _CALM_NS
        else:
            disturbed = stall_ns <= most_ns + launches.excused_ns
        findings.expect(
            least_ns <= stall_ns <= most_ns,
            f"{delay_ns} ns delay: stall_ns is {stall_ns:.0f}, for {least_ns:.0f} to {most_ns:.0f}",
            "the host was disturbed" if disturbed else None,
        )

    wanted = LossKind.HOST_BOUND if delay_ns > _KERNEL_NS else LossKind.NONE_SEEN
    excuse = None
    if lost.kind in _CLOCK_KINDS and wanted is LossKind.HOST_BOUND:
        excuse = "idle time needs equal clocks; lock them"
    elif wanted is LossKind.NONE_SEEN and stream.excused_ns > lost.lost_ns / 2:
        excuse = "a disturbed host can explain it"
    text = f"{delay_ns} ns delay: the verdict is {lost.kind.value}, for {wanted.value}"
    findings.expect(lost.kind is wanted, text, excuse)

    figures = ("host_ns", "stream_ns", "queued_ns", "conv_ns", "stall_ns")
    findings.row(
        f"Per iteration, with a kernel of {_KERNEL_NS} ns",
        {
            "planted_ns": delay_ns,
            **{name: getattr(repeat, name) for name in figures},
            "lost_ns": lost.lost_ns,
            "expected_lost_ns": idle_ns,
            "disturbed_ns": stream.disturbed_ns,
            "verdict": lost.kind.value,
        },
    )


def _calmest(planter: Planter, delay_ns: int) -> Measured:
    """Chosen by the host's stamps alone, never by how well the figures fit."""

    def disturbed_ns(measured: Measured) -> float:
        passes = (measured.gathered[name] for name in _HOST_PASSES)
        return max(_host_pace(each, delay_ns).disturbed_ns for each in passes)

    tries = [planter.measure(_KERNEL_NS, delay_ns)]
    while len(tries) < _TRIES and disturbed_ns(tries[-1]) > _CALM_NS:
        tries.append(planter.measure(_KERNEL_NS, delay_ns))
    return min(tries, key=disturbed_ns)


def _host_pace(gathered: PassBlocks, delay_ns: int) -> HostPace:
    blocks = gathered.blocks
    calls_ns = np.concatenate(
        [np.diff(block.stamps_ns).reshape(block.iterations, -1) for block in blocks]
    )
    # Not the median: a busy machine interrupts most calls.
    usual_ns = np.percentile(calls_ns, 10, axis=0, method="lower")
    delay_call = 1 if blocks[0].brackets else 0  # after its start event, where it has one
    launch_ns = float(usual_ns.sum() - usual_ns[delay_call])
    spent_ns = sum(block.stop_submitted_ns - int(block.stamps_ns[0]) for block in blocks)
    disturbed_ns = max(0.0, spent_ns / len(calls_ns) - delay_ns - launch_ns)
    return HostPace(launch_ns, disturbed_ns, _KERNEL_NS * len(blocks) / len(calls_ns))
