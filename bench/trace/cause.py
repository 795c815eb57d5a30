"""The words in which a gap is explained. Their values appear in `explain --json`."""

from enum import Enum


class Cause(str, Enum):
    """What filled a gap. The members are in the order in which they win an instant."""

    # Before the next operation's launch call returned.
    FIRST_USE = "first_use"
    PROFILER = "profiler"
    COPY = "copy"
    LAUNCH = "launch"
    ALLOCATION = "allocation"
    SYNC = "sync"
    OTHER_CALL = "other_call"
    HOST_WORK = "host_work"
    # After it.
    TURNAROUND = "turnaround"
    IN_GRAPH = "in_graph"
    DEPENDENCY = "dependency"
    OTHER_CONTEXT = "other_context"
    QUEUED_UNEXPLAINED = "queued_unexplained"
    # With no record of the launch, or of what the thread did between launches.
    UNKNOWN = "unknown"


class Drain(str, Enum):
    """The kind of waiting call that let the queue run empty."""

    SYNC = "sync"
    READBACK = "readback"
    PAGEABLE_COPY = "pageable_copy"
    FREE = "free"
