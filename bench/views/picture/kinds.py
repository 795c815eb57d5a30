"""What a mark on a timeline can be. The pages' `palette.js` has a colour for each."""

from bench.trace.cause import Cause

# The order in which a gap's causes are laid out, which is the order in which they usually occur.
CAUSES = {
    Cause.SYNC: "idle: returning from a sync",
    Cause.COPY: "idle: host in a copy",
    Cause.UNKNOWN: "idle: cause unknown",
    Cause.HOST_WORK: "idle: host outside CUDA",
    Cause.FIRST_USE: "idle: loading on first use",
    Cause.PROFILER: "idle: profiler or events",
    Cause.ALLOCATION: "idle: host allocating",
    Cause.OTHER_CALL: "idle: host in another call",
    Cause.LAUNCH: "idle: host still launching",
    Cause.TURNAROUND: "idle: turnaround",
    Cause.IN_GRAPH: "idle: inside a graph",
    Cause.DEPENDENCY: "idle: waiting for a stream",
    Cause.OTHER_CONTEXT: "idle: another context",
    Cause.QUEUED_UNEXPLAINED: "idle: queued, unexplained",
}

LABELS = {
    "range": "range or step",
    "launch_call": "launch call",
    "waiting_call": "sync or copy call",
    "call": "other call",
    "kernel": "kernel",
    "main": "main kernel",
    "helper": "helper kernel",
    "conv": "convolution call",
    "step": "other step",
    "transfer": "copy or memset",
    "graph": "whole graph",
    **{cause.value: label for cause, label in CAUSES.items()},
}
KINDS = tuple(LABELS)
CODES = {kind: code for code, kind in enumerate(KINDS)}
