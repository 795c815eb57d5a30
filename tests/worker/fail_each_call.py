"""A program: fails every driver and cuDNN call of a probe and a repeat in turn, on the simulator.

It prints, as JSON, how each attempt ended and what it left behind.
"""

import ctypes
import json
from collections import Counter
from contextlib import ExitStack

from bench.errors import MachineError
from bench.gpu import timer
from bench.model.axes import Layout
from bench.model.candidate import FIND
from bench.model.case import Case, Sampling, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from bench.runner import messages
from bench.worker import blocks
from bench.worker.main import Responder

CASE = Case(
    layer="tiny",
    geometry=Geometry((1, 2, 4, 4), 2, (3, 3), (1, 1), (1, 1), (1, 1)),
    precision=PRESETS["tf32"],
    layout=Layout.NCHW,
    sequence=tuple(Step(kind) for kind in StepKind if not kind.value.startswith("conv_")),
    algorithm=FIND,
    workspace=1 << 20,
    sampling=Sampling(iterations=1, warmup_ns=0),
)
MUST_BE_ZERO = (
    *("violations", "allocations", "streams", "events", "modules", "graphs", "descriptors"),
    *("handles", "open_captures", "closed_gates"),
)

simulator = ctypes.CDLL("libcuda.so.1")


def attempt(failing_call):
    """Returns how it ended, and how many calls it made before it began to clean up."""
    first = simulator.sim_count(b"calls")
    with ExitStack() as owner:
        responder = Responder(owner)
        simulator.sim_fail_at(failing_call)
        answer = responder.answer(messages.Probe(CASE, CASE.workspace))
        if isinstance(answer, messages.Probed) and answer.ready:
            answer = responder.answer(messages.Time(answer.ready, clock_moves=False))
        simulator.sim_fail_at(0)
        calls = simulator.sim_count(b"calls") - first
    if isinstance(answer, messages.Timed | MachineError):
        return type(answer).__name__, calls
    assert answer.reason
    return answer.status.value, calls


def counts():
    return Counter({name: simulator.sim_count(name.encode()) for name in MUST_BE_ZERO})


def main():
    blocks._MAX_TRIAL_ENTRIES = 1  # Further trials would only repeat the same calls.
    timer._TICK_DELAYS_NS = timer._TICK_DELAYS_NS[:2]  # So would further events.
    attempt(0)
    _, calls = attempt(0)
    endings, left_behind = Counter(), []
    for failing_call in range(1, calls + 1):
        before = counts()
        ending, _ = attempt(failing_call)
        endings[ending] += 1
        if left := counts() - before:
            left_behind.append([failing_call, ending, left])
    expired = simulator.sim_count(b"expired_gates")
    print(json.dumps({"endings": endings, "left_behind": left_behind, "expired_gates": expired}))


if __name__ == "__main__":
    main()
