"""What a mark on a timeline can be. `looks.js` has a colour for each."""

from bench.trace.explanation import GapCause

# The order in which a gap's causes are laid out, which is the order in which they usually occur.
CAUSES = {
    GapCause.SYNC: "idle: returning from a sync",
    GapCause.COPY: "idle: host in a copy",
    GapCause.UNKNOWN: "idle: cause unknown",
    GapCause.HOST_WORK: "idle: host outside CUDA",
    GapCause.FIRST_USE: "idle: loading on first use",
    GapCause.PROFILER: "idle: profiler or events",
    GapCause.ALLOCATION: "idle: host allocating",
    GapCause.OTHER_CALL: "idle: host in another call",
    GapCause.LAUNCH: "idle: host still launching",
    GapCause.TURNAROUND: "idle: turnaround",
    GapCause.IN_GRAPH: "idle: inside a graph",
    GapCause.DEPENDENCY: "idle: waiting for a stream",
    GapCause.OTHER_CONTEXT: "idle: another context",
    GapCause.QUEUED_UNEXPLAINED: "idle: queued, unexplained",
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
