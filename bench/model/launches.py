"""Declares the columns in which a run stores its raw launches."""

import numpy as np
from numpy.typing import NDArray

from bench.model.summary import Pass

LaunchColumns = dict[str, NDArray[np.int64]]
PASSES = (Pass.STREAM_LAUNCHES, Pass.QUEUED_LAUNCHES)  # `pass` is an index into this
UNKNOWN = -1  # a stall with no queued pass to judge it by
COLUMNS = (
    *("pass", "block", "iteration", "step", "start_ns", "end_ns", "gap_ns", "stall_ns"),
    *("unattributed_ns", "host_start_ns", "host_end_ns", "clock_error_ns"),
)
